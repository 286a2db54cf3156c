"""The command lines that output suggests to an agent."""

from skillrt.base.structs import Struct

from ..base.command import Arguments
from ..base.terminal import quote

# A store's URL may contain a password, so it is never repeated.
STORE_PLACEHOLDER = "--store <URL>"


class CommandBuilder(Struct):
    """Builds command lines that name the skill, job, workspace and store as the user did."""

    skill: str
    names_job: bool
    workspace: str | None
    has_store: bool

    @classmethod
    def from_arguments(cls, arguments: Arguments) -> CommandBuilder:
        return cls(
            skill=arguments.skill,
            names_job=arguments.job is not None,
            workspace=arguments.workspace,
            has_store=bool(arguments.store),
        )

    def build(self, name: str, job: str, argument: str | None = None, *options: str) -> str:
        """Return the command `name` for `job`, with a positional `argument` and `options`."""
        options += ("--job", job) if self.names_job else ()
        options += ("--workspace", self.workspace) if self.workspace else ()
        option_words = [*map(quote, options), *[STORE_PLACEHOLDER] * self.has_store]
        if argument is None:
            words = option_words
        elif argument.startswith("-"):
            words = [*option_words, "--", quote(argument)]
        else:
            words = [quote(argument), *option_words]
        return " ".join(["skillc", name, quote(self.skill), *words])
