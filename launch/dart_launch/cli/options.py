"""Gives a command every engine option, from their one declaration in `Settings`."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from dart_vtg.settings import Settings, flag, group_of

_METAVARS = {int: "N", float: "X", Path: "PATH"}
# `--help` shows these, and `--help-all` the rest too.
_EVERYDAY = {
    *("top_k", "every", "min_score", "from_seconds", "to_seconds", "evidence"),
    *("preset", "method", "model", "encoder", "route", "model_weight"),
    *("backend", "base_url", "device", "cache_dir"),
}


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces the command's `settings` parameter with the options, and `--config`."""

    @wraps(command)
    def run(config: str | None, help_all: None, **arguments: Any) -> None:
        options = {name: arguments.pop(name) for name in Settings.model_fields}
        command(settings=Settings.load(config, **options), **arguments)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "settings"]
    config = typer.Option("--config", metavar="FILE", help="A TOML file of engine options.")
    help_all = typer.Option(
        "--help-all", callback=_show_all, is_eager=True, help="Also show limits and constants."
    )
    added = [
        _parameter(name, _option(name, field), bool if field.annotation is bool else str)
        for name, field in Settings.model_fields.items()
    ]
    parameters = [
        *own,
        _parameter("config", config),
        _parameter("help_all", help_all, bool),
        *added,
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def panel_option(panel: str, name: str, metavar: str | None, help: str, **more: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel=panel, **more)


def _show_all(context: typer.Context, wanted: bool) -> None:
    if wanted:
        for parameter in context.command.params:
            parameter.hidden = False  # type: ignore[attr-defined]
        typer.echo(context.get_help())
        raise typer.Exit


def _parameter(name: str, option: Any, kind: Any = str) -> inspect.Parameter:
    # As text: `Settings` converts and checks it, as it does for files and variables.
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _option(name: str, field: FieldInfo) -> Any:
    kinds: list[Any] = [field.annotation, *get_args(field.annotation)]
    choices = [value for kind in kinds if get_origin(kind) is Literal for value in get_args(kind)]
    listed = f"One of {', '.join(choices)}. " if choices else ""
    default = "" if field.default is None or name == "every" else f" Default: {field.default}."
    is_switch = field.annotation is bool
    metavar = next((_METAVARS[kind] for kind in kinds if kind in _METAVARS), "TEXT")
    metavar = "TIME" if name in {"from_seconds", "to_seconds"} else metavar
    return typer.Option(
        f"{flag(name)}/{flag(f'no_{name}')}" if is_switch and name != "every" else flag(name),
        help=f"{listed}{field.description}{default}",
        metavar=None if is_switch else metavar,
        hidden=name not in _EVERYDAY,
        rich_help_panel=group_of(name),
    )
