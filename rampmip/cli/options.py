"""Click options that refuse a second, different value."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click
from click.core import ParameterSource


class SingleValueOption(click.Option):
    """An option that refuses two different values. Click itself silently keeps the last."""

    def add_to_parser(self, parser: Any, ctx: click.Context) -> None:
        self.multiple = True  # so that the parser collects every occurrence
        try:
            super().add_to_parser(parser, ctx)
        finally:
            self.multiple = False

    def consume_value(self, ctx: click.Context, opts: Mapping[str, Any]) -> Any:
        if isinstance(values := opts.get(str(self.name)), list):
            if len(set(values)) > 1:
                flag = "/".join([self.opts[0], *self.secondary_opts])
                listed_values = " and ".join(map(str, values))
                raise click.UsageError(f"{flag} takes one value, but was given {listed_values}")
            opts = {**opts, str(self.name): values[0]}
        return super().consume_value(ctx, opts)


def _select_option_type(attributes: Mapping[str, Any]) -> type[click.Option]:
    return click.Option if attributes.get("multiple") else SingleValueOption


def create_option(declarations: Sequence[str], **attributes: Any) -> click.Option:
    """Return a `click.Option` with these arguments, single-valued unless it is `multiple`."""
    return _select_option_type(attributes)(declarations, **attributes)


def add_option[F: Callable[..., Any]](*declarations: str, **attributes: Any) -> Callable[[F], F]:
    """Like the decorator `click.option`, but single-valued unless the option is `multiple`."""
    return click.option(*declarations, cls=_select_option_type(attributes), **attributes)


def list_given_parameters() -> list[click.Parameter]:
    """Return the parameters of the running command that are on its command line."""
    context = click.get_current_context()
    return [
        parameter
        for parameter in context.command.params
        if context.get_parameter_source(str(parameter.name)) is ParameterSource.COMMANDLINE
    ]
