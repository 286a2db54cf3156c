"""The replies of the commands that show a view or a receipt."""

from skillrt.runs.views import View

from ..base.command import EXIT_NO, EXIT_OK, EXIT_WAITING, Arguments, Reply
from ..operations.receipts import Receipt
from ..text.command_lines import CommandBuilder
from ..text.views import format_receipt, format_view


def create_view_reply(view: View, arguments: Arguments, with_prompt: bool = True) -> Reply:
    commands = CommandBuilder.from_arguments(arguments)
    return Reply(view, lambda: format_view(view, commands, with_prompt))


def create_receipt_reply(receipt: Receipt, arguments: Arguments) -> Reply:
    commands = CommandBuilder.from_arguments(arguments)
    exit_status = EXIT_WAITING if receipt.waiting else EXIT_NO if receipt.reason else EXIT_OK
    return Reply(receipt, lambda: format_receipt(receipt, commands), exit_status)
