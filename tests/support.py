"""Shared test helpers: a workspace that runs the real `skillc`, and marks for optional dependencies."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from skillc.codegen.charts import create_chart
from skillc.pipeline import require_skill
from skillc.sources import Sources
from skillrt.engine.configuration import create_snapshot, get_configuration
from skillrt.engine.process import process_event

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
SHARED = ROOT.parent / "shared"
CORPUS = sorted(path.parent.name for path in SHARED.glob("corpus/*/skill.yaml"))
NODE_MODULES = ROOT / "tests" / "node" / "node_modules"
SKILLC = str(Path(sys.executable).with_name("skillc"))


def require_dependency(is_available, name):
    """Skip the running test if `name` is missing. In CI, which has to provide it, fail instead."""
    if not is_available:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"needs {name}")


def needs(is_available, name):
    """Return a mark that applies `require_dependency` before the test."""
    return pytest.mark.needs(bool(is_available), name)


needs_corpus = needs(CORPUS, "the published skills in ../shared")
needs_node = needs(shutil.which("node"), "Node")
needs_npm_packages = needs(
    shutil.which("node") and NODE_MODULES.is_dir(), "npm install in tests/node"
)


class Result:
    """The exit status and output of a finished process, which must not print a traceback."""

    def __init__(self, process):
        self.status, self.out, self.err = process.returncode, process.stdout, process.stderr
        assert "Traceback" not in self.err, self.err

    @property
    def json(self):
        return json.loads(self.out)

    def __repr__(self):
        return f"exit {self.status}\n{self.out}{self.err}"


class Workspace:
    """A project directory in which a test writes files and runs commands."""

    def __init__(self, path):
        self.path = path
        (path / ".git").mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).encode()
        )
        return path

    def write_skill(self, manifest, files=None, name="demo"):
        """Write skills/`name` and return its directory. `name` is added if `manifest` has none."""
        text = textwrap.dedent(manifest).lstrip("\n")
        named_text = text if "\nname:" in f"\n{text}" else f"{text.rstrip()}\nname: {name}\n"
        for path, content in (files or {}).items():
            self.write(f"skills/{name}/{path}", content)
        return self.write(f"skills/{name}/skill.yaml", named_text).parent

    def copy_example(self, name):
        return Path(shutil.copytree(EXAMPLES / name, self.path / "skills" / name))

    def copy_published_skill(self, name):
        """Copy the corpus skill `name`, with stubs for its missing files, and return its directory."""
        directory = self.path / "skills" / name
        command = [
            sys.executable,
            SHARED / "corpus/complete.py",
            SHARED / "corpus" / name,
            directory,
        ]
        subprocess.run(command, check=True, capture_output=True)
        return directory

    def run(self, *arguments, input="", env=None):
        return self.execute([SKILLC, *arguments], input=input, env=env)

    def execute(self, command, input="", env=None):
        return Result(
            subprocess.run(
                list(map(str, command)),
                cwd=self.path,
                input=input,
                env={**os.environ, **(env or {})},
                capture_output=True,
                encoding="utf-8",
                timeout=300,
            )
        )

    def run_json(self, *arguments, status=0, **options):
        """Run `skillc` with `--json`, assert the exit `status`, and return the parsed output."""
        result = self.run(*arguments, "--json", **options)
        assert result.status == status, result
        return result.json

    def emit(self, signal, payload=None, *arguments, skill="demo", status=0):
        return self.run_json(
            "emit", skill, signal, "--payload", json.dumps(payload or {}), *arguments, status=status
        )

    def list_events(self, kind=None, skill="demo"):
        return [
            event
            for event in self.run_json("events", skill)["events"]
            if kind in (None, event["type"])
        ]

    def build_package(self, directory):
        """Build the skill in `directory`, and import its package under a unique module name."""
        import skillc

        package_directory = Path(
            skillc.build(directory, out=self.path / "generated").packages[0].path
        )
        name = f"built_{os.urandom(6).hex()}"
        spec = importlib.util.spec_from_file_location(name, package_directory / "__init__.py")
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


def read_tree(directory):
    """Return the content of each file under `directory`, by relative path."""
    paths = filter(Path.is_file, directory.rglob("*"))
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


def compile_manifest(manifest, files=None):
    """Return the model of `manifest`, which is YAML text or data."""
    if not isinstance(manifest, str):
        manifest = json.dumps({"name": "demo", **manifest}, ensure_ascii=False)
    return require_skill(
        Sources("demo", {"skill.yaml": textwrap.dedent(manifest), **(files or {})})
    )


def compile_chart(manifest, files=None):
    return create_chart(compile_manifest(manifest, files))


def run_node(script, data):
    """Run the JavaScript `script` with `data` as its `input`, and return its `output`."""
    program = (
        "const input = JSON.parse(require('fs').readFileSync(0, 'utf8')); let output;"
        f"{script}; process.stdout.write(JSON.stringify(output));"
    )
    environment = {**os.environ, "NODE_PATH": str(NODE_MODULES)}
    process = subprocess.run(
        ["node", "-e", program],
        input=json.dumps(data),
        env=environment,
        capture_output=True,
        encoding="utf-8",
    )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def send_signal(chart, leaf, context, signal, payload, effect_results=()):
    """Return the result of sending `signal` to `chart` in the state `leaf` with `context`."""
    snapshot = create_snapshot(get_configuration(chart, [leaf]), context)
    return process_event(snapshot, signal, payload, effect_results)
