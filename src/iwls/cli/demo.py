"""`iwls demo`."""

import itertools
import os

import click

from iwls.cli.messages import say
from iwls.cli.results import search_result, summary_result, write_text
from iwls.errors import IwlsError
from iwls.fit import glm

_FORMULA = "child ~ gender * (amount + first + last + freq)"


@click.command(short_help="Run the textbook workflow on simulated data.")
def demo() -> None:
    """Run the textbook workflow on a simulated book club."""
    from iwls.datasets import book_club

    club = book_club()
    print(f"A simulated book club of {len(club):,} customers. Who buys children's books?")
    print("A Poisson model of how many each has bought, with its terms chosen by AIC.\n")
    chosen = glm(_FORMULA, club, "poisson").step()
    write_text([search_result(chosen), summary_result(chosen, 0.05)])
    names = (f"iwls-demo{f'-{n}' if n > 1 else ''}.html" for n in itertools.count(1))
    path = next(name for name in names if not os.path.lexists(name))
    try:
        chosen.report(path)
    except IwlsError as error:
        say(f"No report was written. {error}")
    else:
        say(f"Wrote the report to {path}.")
