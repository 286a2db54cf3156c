import pytest

PROSE = """\
---
name: demo
description: "Fix a bug: test first."
license: MIT
---

# Fix a bug

Always keep ${{ secrets.TOKEN }} out of logs.

## Step 1: Reproduce

Write a test, as in [the guide](references/guide.md), named {{name}}.

## Step 2: Fix

Change the code.
Keep the change small.

## Step 3: Report

Tell the user.

## Rules

Be brief.
"""


@pytest.fixture
def source(workspace):
    """The path of a prose skill named demo, which has a reference and an executable script."""
    workspace.write("vendor/demo/references/guide.md", "A guide.\n")
    workspace.write("vendor/demo/scripts/run.sh", "#!/bin/sh\n").chmod(0o755)
    return workspace.write("vendor/demo/SKILL.md", PROSE)
