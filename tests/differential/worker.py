"""Drives skills with the skillc of the running interpreter, through its documented Python API.

Reads one JSON request per line from standard input, and writes one JSON response for each.
"""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import skillc


class Worker:
    def __init__(self):
        self.package = self.run = self.job = self.skill_path = None
        self.event_count = 0
        sys.path.insert(0, "generated")

    def build(self, skill):
        self.skill_path = f"skills/{skill}"
        (package,) = skillc.build(self.skill_path, out="generated").packages
        importlib.invalidate_caches()
        self.package = importlib.import_module(package.package)
        return {}

    def start(self, job):
        if self.run:
            self.run.close()
        self.job = job
        self.run, self.event_count = self.package.open_run(".", job), 0
        return self.create_response(None)

    def emit(self, signal, payload, tests_pass):
        Path("tests_pass.txt").write_text(str(tests_pass))
        return self.create_response(self.run.emit(signal, payload))

    def answer(self, choice):
        return self.create_response(self.run.answer(choice, by="walker"))

    def approve(self, approved):
        return self.create_response(self.run.approve(by="walker", approved=approved))

    def replay(self):
        """Return the whole context, of which a view shows only the state's scope."""
        command = [
            Path(sys.executable).with_name("skillc"),
            "replay",
            self.skill_path,
            "--job",
            self.job,
        ]
        result = subprocess.run([*command, "--check", "--json"], capture_output=True)
        report = json.loads(result.stdout)
        if "error" in report:
            return {"faults": [report["error"]]}
        faults = [
            difference
            for difference in report["differences"]
            if difference["kind"] != "deliverable"
        ]
        return {"state": report["state"], "context": report["context"], "faults": faults}

    def create_response(self, step):
        view = self.run.view()
        # One step logs far fewer events than this limit.
        events = [event for event in self.run.events(200) if event["seq"] > self.event_count]
        self.event_count += len(events)
        return {
            "accepted": None if step is None else step.accepted,
            "waiting": step is not None and bool(step.waiting),
            "reason": str(step.reason or "") if step is not None else "",
            "state": view.state,
            "status": view.status,
            "context": dict(view.context),
            "signals": list(view.signals),
            "events": events,
        }


def main():
    worker = Worker()
    for line in sys.stdin:
        request = json.loads(line)
        try:
            response = getattr(worker, request.pop("method"))(**request)
        except skillc.SkillError as error:
            response = {**worker.create_response(None), "error": True, "reason": error.message}
        print(json.dumps(response), flush=True)


if __name__ == "__main__":
    main()
