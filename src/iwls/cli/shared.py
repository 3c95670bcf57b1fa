"""Options and checks that several commands have."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from iwls.engine.threads import set_threads
from iwls.errors import IwlsError

Command = TypeVar("Command", bound=Callable[..., Any])

FILE_OPTIONS = ("sep", "decimal", "encoding", "na", "sheet", "dates")
ALPHA = click.option(
    "--alpha",
    type=click.FloatRange(0, 1, True, True),
    metavar="A",
    default=0.05,
    show_default=True,
    help="Intervals have level 1 - A.",
)


def number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.lower()


def _threads(context: click.Context, option: click.Parameter, count: int | None) -> None:
    if count is not None:
        set_threads(count)


def reads_a_file(command: Command) -> Command:
    """Add the options that say how to read a data file."""
    options = [
        click.option("--sep", metavar="CHAR", help="The character between cells, or 'tab'."),
        click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
        click.option(
            "--encoding", metavar="NAME", help="For text other than UTF-8, UTF-16 and Windows-1252."
        ),
        click.option("--na", metavar="TEXT", multiple=True, help="A value that means missing. Repeatable."),
        click.option("--sheet", metavar="NAME", help="A workbook's sheet or an .rda file's table."),
        click.option("--dates", type=click.Choice(["dmy", "mdy", "ymd"]), help="The order within dates."),
        click.option(
            "--threads",
            type=click.IntRange(1),
            metavar="N",
            callback=_threads,
            expose_value=False,
            help="Default: all cores.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def file_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Those that the user gave."""
    return {name: given[name] for name in FILE_OPTIONS if given[name] not in (None, ())}


def check_outputs(outputs: Mapping[str, str | None], *inputs: str) -> None:
    """Refuse, before any work, outputs that cannot be written or would destroy an input or each other."""
    taken = [_resolved(path) for path in inputs]
    for option, path in outputs.items():
        if path is None:
            continue
        target = _resolved(path)
        for other in taken:
            if target == other or (target.exists() and other.exists() and target.samefile(other)):
                raise IwlsError(
                    f"{option} {path} would overwrite a file that this command uses. Choose another name."
                )
            if other in target.parents:
                raise IwlsError(f"{option} {path} lies within the data's folder. Choose a place outside it.")
        if target.is_dir():
            raise IwlsError(f"Cannot write {path}: it is a folder. Give a file's name.")
        if not os.access(target.parent, os.W_OK):
            raise IwlsError(f"Cannot write {path}: the folder {target.parent} is missing or read-only.")
        taken.append(target)


def _resolved(path: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))
