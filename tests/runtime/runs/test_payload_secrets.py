"""A secret from the environment that a sender passes on is masked before it is used or logged."""

from runtime.runs.common import assert_replays

SECRET = "hunter2-s3cr3t/value"


def test_secret_in_a_payload_reaches_no_store_event_or_page(sqlite_workspace, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    sqlite_workspace.run_json("invoke", "demo", "--payload", f'{{"note": "{SECRET}"}}')
    view = sqlite_workspace.emit("TICK", {"note": f"ran with {SECRET}", "log": [{SECRET: 1}]})[
        "view"
    ]
    assert view["context"]["note"] == "ran with ***" and "secret" in view["notices"][0]
    sqlite_workspace.emit("FINISH", {"score": SECRET}, status=1)
    sqlite_workspace.run_json("pause", "demo", "--reason", SECRET)
    stored = str(sqlite_workspace.query_store("SELECT record FROM skillc_steps"))
    for text in (
        stored,
        sqlite_workspace.run("events", "demo", "--html").out,
        str(sqlite_workspace.list_events()),
    ):
        assert "***" in text and "hunter2" not in text
    assert_replays(sqlite_workspace)


def test_secret_that_is_set_while_a_run_is_open_is_masked(sqlite_workspace, monkeypatch):
    with sqlite_workspace.open_run() as run:
        assert run.emit("TICK", {"note": "ordinary"}).changes == {"note": "ordinary"}
        monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
        assert run.emit("TICK", {"note": SECRET}).changes == {"note": "***"}


def test_secret_in_an_answer_is_masked(sqlite_workspace, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    sqlite_workspace.write_skill("""
        initial_state: ASK
        states: {ASK: {human_gate: {type: text}, transitions: {USER_RESPONSE: DONE}}, DONE: {}}
    """)
    with sqlite_workspace.open_run() as run:
        assert run.answer(f"use {SECRET}", feedback=SECRET).accepted
        assert "hunter2" not in str(run.events())
