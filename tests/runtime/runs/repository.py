"""Real git repositories and worktrees."""

from git_repository import Repository
from runtime.runs.common import InProcessWorkspace

# GO is accepted only in a checkout whose test.sh exits 0.
GATED_MANIFEST = """
initial_state: WORK
strict_execution: true
states:
  WORK:
    tools: [view_file, "write_to_file(tests/*)"]
    transitions:
      TICK: WORK
      GO: {target: DONE, guard: payload.exit_code == 0, observe: {command: [sh, test.sh]}}
  DONE:
"""


class Checkout(InProcessWorkspace, Repository):
    """A git checkout whose `skillc` commands run in the test's process."""

    def add_worktree(self, relative_path):
        self.run_git("worktree", "add", "-q", "--detach", relative_path)
        return Checkout((self.path / relative_path).resolve())


def create_repository(path, *init_options):
    """Return a checkout whose only commit has the skill `GATED_MANIFEST` and a passing test.sh."""
    checkout = Checkout.create(path, *init_options)
    checkout.write_skill(GATED_MANIFEST)
    checkout.write("test.sh", "exit 0\n")
    checkout.commit()
    return checkout
