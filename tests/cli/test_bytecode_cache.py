import importlib
import sys
from importlib.resources import files

import skillc_cli
from skillc_cli.bytecode_cache import BytecodeCache

NAMES = ("skillc_cli.sample.values", "skillc_cli.sample", "skillc_cli.sample_command")


def test_modules_are_loaded_from_the_cache_until_a_source_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(skillc_cli, "__path__", [str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "sample").mkdir()
    (tmp_path / "sample/__init__.py").write_text("from . import values")
    (tmp_path / "sample_command.py").write_text("from .sample import values")
    source = tmp_path / "sample/values.py"

    def import_sample(start_time_ns=None):
        cache = BytecodeCache(NAMES[-1])
        cache.start_time_ns = start_time_ns or cache.start_time_ns
        cache.import_modules()
        is_cached = NAMES[-1] in sys.modules
        value = importlib.import_module(NAMES[-1]).values.VALUE
        assert files("skillc_cli.sample") / "values.py" == source
        cache.save()
        for name in NAMES:
            del sys.modules[name]
        del skillc_cli.sample, skillc_cli.sample_command
        return value, is_cached

    source.write_text("VALUE = 1")
    assert import_sample(start_time_ns=1) == (1, False)  # As if it were edited during the process.
    assert [import_sample(), import_sample()] == [(1, False), (1, True)]
    source.write_text("VALUE = 22")
    assert [import_sample(), import_sample()] == [(22, False), (22, True)]
    (entry,) = (tmp_path / "cache/skillc/bytecode").iterdir()
    entry.write_bytes(entry.read_bytes()[:20])
    assert import_sample() == (22, False)
