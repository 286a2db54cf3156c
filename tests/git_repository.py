"""A workspace that is a real git repository."""

from support import Workspace

IDENTITY = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")


class Repository(Workspace):
    def __init__(self, path):
        self.path = path

    @classmethod
    def create(cls, path, *options):
        path.mkdir(parents=True, exist_ok=True)
        repository = cls(path)
        repository.run_git("init", "--initial-branch=main", *options)
        return repository

    def run_git(self, *arguments):
        result = self.execute(["git", *IDENTITY, "-c", "protocol.file.allow=always", *arguments])
        assert result.status == 0, result
        return result.out.strip()

    def commit(self, files=None):
        """Write `files`, commit every change, and return the commit's id."""
        for name, content in (files or {}).items():
            self.write(name, content)
        self.run_git("add", "--all")
        self.run_git("commit", "--allow-empty", "--message=Change")
        return self.run_git("rev-parse", "HEAD")

    def clone(self, path, *options):
        self.run_git("clone", *options, self.path.as_uri(), path)
        return Repository(path)
