"""The command: python -m benchmarks."""

import datetime
import sys
import traceback
import warnings
from pathlib import Path

import click

import iwls
from benchmarks import environment, render, results
from benchmarks.registry import Job, Settings, Skip, Suite, all_suites
from benchmarks.results import Record, Row

HERE = Path(__file__).parent


@click.command()
@click.argument("names", nargs=-1, metavar="[SUITE or JOB]...")
@click.option(
    "--quick", is_flag=True, help="Small sizes, to see that it works. Kept apart from real results."
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Draws the random shapes.")
@click.option(
    "--only-iwls", is_flag=True, help="For tuning: reuse the peers' stored times, and save nothing."
)
@click.option("--list", "listing", is_flag=True, help="Name the suites and jobs, and stop.")
@click.option("--docs", is_flag=True, help="Write the stored results into docs/performance.md, and stop.")
def main(names: tuple[str, ...], quick: bool, seed: int, only_iwls: bool, listing: bool, docs: bool) -> None:
    """Time iwls beside the installed peers. Without names, every suite runs.

    The exit status is 1 if a job fails or no peer confirms our answer. A missed mark is only reported.
    """
    suites, path = all_suites(), HERE / "results" / ("quick.json" if quick else "results.json")
    if listing:
        click.echo("\n".join(f"{suite.name}: {' '.join(suite.jobs)}" for suite in suites))
    elif docs:
        if names or quick or only_iwls or not path.exists():
            raise click.UsageError("--docs stands alone, and needs the stored results of a full-size run.")
        render.write_page(HERE.parent / "docs" / "performance.md", suites, results.load(path))
    else:
        stored = {row.name: row for record in results.load(path).values() for row in record.rows}
        settings = Settings(quick, seed, stored if only_iwls else None)
        records, sound = run(chosen(suites, names), settings, path)
        click.echo(render.markdown(suites, records))
        sys.exit(not sound)


def chosen(suites: list[Suite], names: tuple[str, ...]) -> dict[str, Job]:
    known = {name for suite in suites for name in (suite.name, *suite.jobs)}
    if unknown := sorted(set(names) - known):
        raise click.UsageError(f"No suite or job is called {unknown[0]!r}. --list names them.")
    wanted = set(names) or known
    return {name: job for suite in suites for name, job in suite.jobs.items() if wanted & {suite.name, name}}


def run(jobs: dict[str, Job], settings: Settings, path: Path) -> tuple[dict[str, Record], bool]:
    """Run the jobs, saving after each. Also tells whether all ran and gave the peers' answers."""
    warnings.simplefilter("ignore", iwls.IwlsWarning)
    records, sound, facts = {}, True, environment.describe()
    for name, job in jobs.items():
        try:
            rows = [announced(row) for row in job(settings)]
        except Skip as reason:
            click.echo(f"{name}: skipped: {reason}", err=True)
        except Exception:
            click.echo(f"{name}: failed\n{traceback.format_exc()}", err=True)
            sound = False
        else:
            records[name] = Record(rows, datetime.date.today().isoformat(), facts)
            sound &= all(row.agrees for row in rows)
            if settings.stored is None:
                results.save(path, results.load(path) | {name: records[name]})
    return records, sound


def announced(row: Row) -> Row:
    result, mark, met = render.verdict(row)
    click.echo(f"{row.name}: {result} (mark: {mark}; met: {met})", err=True)
    for timing in row.timings:
        if timing.note:
            click.echo(f"    {timing.name} {timing.status}: {timing.note}", err=True)
    return row


if __name__ == "__main__":
    main()
