"""`rampmip checker`."""

from importlib.resources import files

import click

from rampmip.cli.options import add_option
from rampmip.files import write_text


@click.command("checker")
@add_option("--output", "-o", metavar="PATH", help="Write it to a file instead of printing it.")
def command(output: str | None) -> None:
    """Print the certificate checker: one Python file, to put beside a paper."""
    source = files("rampmip.certificate").joinpath("checker.py").read_text(encoding="utf-8")
    if output is None:
        click.echo(source, nl=False)
    else:
        write_text(output, source)
