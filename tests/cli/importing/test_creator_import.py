"""The creator skill's import path, driven as an agent would, with the real commands."""

CREATOR = "reactive-skill-creator"


def test_creator_finishes_an_import_only_when_it_checks_and_no_text_is_lost(workspace, source):
    def send_signal(signal, payload=None, status=0):
        return workspace.emit(signal, payload, skill=CREATOR, status=status)["view"]

    source.write_text(source.read_text().replace("Change the code.", "Run the tests."))
    send_signal("IMPORT_REQUESTED")
    (skill,) = workspace.run_json("import", source)["skills"]
    send_signal("CONVERTED", {"folder": skill["path"]})
    view = send_signal("SUGGESTIONS_LISTED", {"suggestions": skill["suggestions"]})
    assert view["status"] == "waiting" and "run the tests" in view["prompt"]
    workspace.run_json("answer", CREATOR, "Enforce it")

    manifest = workspace.path / "skills/demo/skill.yaml"
    valid_text = manifest.read_text()
    manifest.write_text(valid_text.replace("target: REPORT", "target: NOWHERE"))
    send_signal("APPLIED", status=1)
    manifest.write_text(valid_text)
    workspace.run_json("import", source, "--gate", "FIX=true")
    assert send_signal("APPLIED")["state"] == "IMPORT.VERIFY"

    prompt = workspace.path / "skills/demo/states/report.md"
    prompt_text = prompt.read_text()
    prompt.write_text("Shortened.")
    assert send_signal("VERIFIED")["state"] == "IMPORT.VERIFY"
    prompt.write_text(prompt_text)
    assert send_signal("VERIFIED")["state"] == "IMPORTED"
