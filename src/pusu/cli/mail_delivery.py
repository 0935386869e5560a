"""The two commands that a mail server runs.

Their exit codes decide what happens to mail, so failures get codes of their own.
"""

import sys
from typing import Any, NoReturn

import click

from pusu.base.errors import PusuError
from pusu.base.translation import tr
from pusu.cli.stdout import discard_output

_USAGE_ERROR = "pusu.usage_error"


def standard_input() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise PusuError(tr("the message is read from standard input. Add: < message.eml"))
    return sys.stdin.buffer.read()


class Group(click.Group):
    """Leaves a usage error such as `pusu mail --db FILE filter` for that command to report."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        name = next((word for word in args if word in self.commands), "")
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if not isinstance(self.commands.get(name), _Delivery):
                raise
            ctx.meta[_USAGE_ERROR] = error
            return super().parse_args(ctx, [name])


class _Delivery(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            ctx.meta[_USAGE_ERROR] = error
            return []


class Check(_Delivery):
    """A command that exits with 3 on any failure, since 1 and 2 are verdicts."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            if _USAGE_ERROR in ctx.meta:
                raise ctx.meta[_USAGE_ERROR]
            return super().invoke(ctx)
        except (Exception, KeyboardInterrupt) as error:
            _fail(error, 3)


class Filter(_Delivery):
    """A command that turns `message` into its output. On any failure it writes the message unchanged."""

    def invoke(self, ctx: click.Context) -> None:
        output, failure = b"", ctx.meta.get(_USAGE_ERROR)
        try:
            output = ctx.params["message"] = standard_input()
            if not failure:
                output = super().invoke(ctx)
        except (Exception, KeyboardInterrupt) as error:
            failure = failure or error
        try:
            sys.stdout.buffer.write(output)
            sys.stdout.buffer.flush()
        except OSError as error:
            discard_output()
            failure = error
        if failure:
            _fail(failure, 75)  # EX_TEMPFAIL


def _fail(error: BaseException, code: int) -> NoReturn:
    if isinstance(error, click.UsageError):
        cause = error.format_message()
    else:
        cause = str(error) if isinstance(error, PusuError | OSError) else repr(error)
    try:
        click.echo(tr("error: {message}", message=cause), err=True)
    finally:
        raise click.exceptions.Exit(code)
