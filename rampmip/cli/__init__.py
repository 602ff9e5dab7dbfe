"""The `rampmip` command. Each subcommand is the `command` of the module of its name."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import click

from rampmip import __version__
from rampmip.cli.exit_codes import BAD_INPUT, INTERRUPTED
from rampmip.errors import InputError

COMMANDS = (
    *("solve", "verify", "predict", "score", "path", "export", "plot"),
    *("bench", "generate", "hardness", "checker"),
)


class _LazyGroup(click.Group):
    """Imports only the subcommand that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return import_module(f"{__name__}.{cmd_name}").command


@click.group("rampmip", _LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="rampmip")
def group() -> None:
    """Proved global optima for linear classification with the ramp, hard-margin or 0-1 loss."""


def _exit_with_error(message: str, code: int = BAD_INPUT) -> NoReturn:
    click.echo(f"rampmip: {' '.join(message.splitlines())}", err=True)
    sys.exit(code)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the subcommand in `arguments`, and exit with its code. Click handles broken pipes."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names the terminal cannot encode
    try:
        sys.exit(group.main(arguments, "rampmip", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(BAD_INPUT)
    except click.ClickException as error:
        _exit_with_error(error.format_message())
    except (InputError, OSError) as error:
        _exit_with_error(str(error))
    except MemoryError:
        _exit_with_error("out of memory")
    except click.Abort, KeyboardInterrupt:
        _exit_with_error("interrupted", INTERRUPTED)
