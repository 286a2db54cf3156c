"""Each directory in tests/cases holds a skill, and the output of `skillc check` in expected.txt.

SKILLC_TEST_REFRESH=1 writes those files again; read the diff.
"""

import os
import subprocess

import pytest

from support import ROOT, SKILLC

CASES = sorted((ROOT / "tests/cases").iterdir())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_check_reports_every_diagnostic(case):
    process = subprocess.run([SKILLC, "check"], cwd=case, capture_output=True, encoding="utf-8")
    if os.environ.get("SKILLC_TEST_REFRESH"):
        (case / "expected.txt").write_text(process.stdout, encoding="utf-8")
    assert (process.returncode, process.stderr) == (1, "")
    assert process.stdout == (case / "expected.txt").read_text(encoding="utf-8")
