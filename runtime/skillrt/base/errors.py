"""The exception that users of skillc handle, and the one that refuses a signal at a gate."""


class SkillError(Exception):
    """Bad input or a failing environment, with what the user can do about it."""

    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.help = help

    def __str__(self) -> str:
        return f"{self.message}\n  help: {self.help}" if self.help else self.message


class EffectError(Exception):
    """An effect could not be performed. The message is the reason for refusing the signal."""
