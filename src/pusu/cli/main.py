"""The entry point: finds the command, and turns refusals, warnings and interruptions into lines and exit codes."""

import atexit
import gc
import io
import signal
import sys
import warnings
from contextvars import copy_context
from importlib import import_module

import click

from pusu import __version__
from pusu.base import interrupts, progress
from pusu.base.allocator import configure_malloc
from pusu.base.errors import Note, PusuError, PusuWarning, command_line, did_you_mean, system_reason
from pusu.base.translation import tr
from pusu.cli.language import command_language, with_language
from pusu.cli.stdout import buffer_output, discard_output

# Each command's module, in the order of the help. A module is imported only when its command is wanted.
COMMANDS = {
    "train": "train",
    "predict": "predict",
    "evaluate": "predict",
    "drift": "predict",
    "review": "review",
    "explain": "explain",
    "inspect": "inspect",
    "report": "inspect",
    "sample": "explain",
    "learn": "update",
    "forget": "update",
    "merge": "update",
    "export": "export",
    "serve": "serve",
    "bayes": "reason",
    "rate": "reason",
    "mail": "mail",
    "spell": "spell",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            raise click.UsageError(
                tr('there is no command "{name}".', name=cmd_name) + did_you_mean(cmd_name, COMMANDS), ctx
            )
        command: click.Command = getattr(import_module(f"pusu.cli.{COMMANDS[cmd_name]}"), cmd_name)
        return with_language(command)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # Without its errno, or Click would turn it into exit 1, which some commands give a meaning.
            raise BrokenPipeError from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="pusu", help="Show the version and exit.")
def pusu() -> None:
    """Naive Bayes for data as it comes: tables, text, mail and spelling, with the working shown.

    \b
    Example:
      pusu train penguins.csv --label species -o penguins.pusu
      pusu predict penguins.pusu new.csv
    """


def run(arguments: list[str]) -> int:
    """Runs one command line and gives its exit code."""
    with command_language(arguments):
        return copy_context().run(_run, arguments)


def _run(arguments: list[str]) -> int:
    command_line.set(True)
    said: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *place: object, **more: object) -> None:
        if issubclass(category, PusuWarning) and str(message) not in said:
            said.add(str(message))
            line = tr("note: {message}") if issubclass(category, Note) else tr("warning: {message}")
            click.echo(line.format(message=message), err=True)

    with warnings.catch_warnings():
        warnings.simplefilter("always", PusuWarning)
        warnings.showwarning = show
        try:
            code = with_language(pusu).main(arguments, "pusu", standalone_mode=False)
            sys.stdout.flush()
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            return 2
        except click.UsageError as error:
            command = error.ctx.command_path if error.ctx else "pusu"
            return _refuse(error.format_message() + "\n" + tr("See: {command} --help", command=command))
        except click.ClickException as error:
            return _refuse(error.format_message())
        except PusuError as error:
            return _refuse(str(error))
        except (click.Abort, KeyboardInterrupt):
            return 128 + (interrupts.received or signal.SIGINT)
        except BrokenPipeError:
            return 141
        except OSError as error:
            if error.filename:
                return _refuse(tr("{file}: {reason}", file=error.filename, reason=system_reason(error)))
            return _refuse(tr("{reason}. The output is incomplete.", reason=system_reason(error)))
        except MemoryError:
            return _refuse(tr("out of memory. Nothing was changed. Leave columns out, or use a larger machine."))
        except Exception:
            if not interrupts.received:
                raise
            return 128 + interrupts.received  # A library turned the KeyboardInterrupt into an error of its own.
    return code if isinstance(code, int) else 0


def _refuse(message: str) -> int:
    click.echo(tr("error: {message}", message=message), err=True)
    return 2


def main() -> None:
    # Collections that walk all of Numba, while it loads and as Python ends, would take a quarter of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if sys.argv[1:2] != ["mail"]:  # `pusu mail` may run once for each message, and has no large arrays.
        configure_malloc()
    interrupts.install()
    buffer_output()
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if sys.stderr.isatty():
        from pusu.cli.progress_bar import progress_bar

        progress.listener.set(progress_bar)
    try:
        code = run(sys.argv[1:])
    except KeyboardInterrupt:
        code = 128 + interrupts.received
    interrupts.ignore()
    try:
        sys.stdout.flush()
    except OSError:
        discard_output()
    sys.exit(code)
