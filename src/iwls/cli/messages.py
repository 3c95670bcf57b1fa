"""Messages on standard error, in the command line's own terms."""

import re

import click

from iwls.display.cells import printable

_AS_OPTIONS = {
    r"\b\w+= \((--[\w-]+)\)": r"\1",
    r"\b(sep|decimal|encoding|sheet|dates|na)=\S+ \((--[^)]+)\)": r"\2",
    r'conf_int\(method="profile"\)': "--profile",
    r'\b(family|method|link)="(\w+)"': r"--\1 \2",
    r"\b(offset|exposure)=\.\.\.": r"--\1 COL",
    r"\bmax_iter\b": "--max-iter",
    r"\bvalidate\(\)": "--validate",
}


def reworded(text: str) -> str:
    """The library's advice, with options in place of Python's arguments."""
    for pattern, option in _AS_OPTIONS.items():
        text = re.sub(pattern, option, text)
    return text


def say(message: str) -> None:
    click.echo("\n".join(map(printable, reworded(message).split("\n"))), err=True)
