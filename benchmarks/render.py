"""Results as Markdown tables and a chart."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.race import fastest
from benchmarks.registry import Suite
from benchmarks.results import Record, Row, Timing

START, END = "<!-- benchmark results: start -->", "<!-- benchmark results: end -->"
CHART = "images/performance.png"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def seconds(timing: Timing | None) -> str:
    if timing is None or timing.seconds is None:
        return "failed" if timing and timing.status == "failed" else "-"
    wording = {"cut off": "over {}", "differs": "{} (other answer)"}.get(timing.status, "{}")
    return wording.format(number(timing.seconds))


def verdict(row: Row) -> list[str]:
    """The result, the mark, and whether it is met."""
    best = fastest(row.timings[1:])
    bound = "over " if best and best.status == "cut off" else ""
    result = "-" if row.value is None else f"{bound}{number(row.value)} {row.unit}"
    marks = {"at least": row.at_least, "at most": row.at_most}
    mark = ", ".join(f"{side} {number(value)}" for side, value in marks.items() if value is not None)
    met = {True: "yes", False: "**no**", None: "-"}[row.met] if row.agrees else "**answers differ**"
    return [result, mark or "-", met]


def rows_table(rows: Sequence[Row]) -> str:
    raced = any(row.timings for row in rows)

    def times(row: Row) -> list[str]:
        best = fastest(row.timings[1:])
        return [seconds(next(iter(row.timings), None)), f"{best.name} {seconds(best)}" if best else "-"]

    header = ["Job", "What", *(["iwls, s", "Fastest peer, s"] if raced else []), "Result", "Mark", "Met"]
    return table(
        header, ([row.name, row.what, *(times(row) if raced else []), *verdict(row)] for row in rows)
    )


def peers_table(rows: Sequence[Row]) -> str:
    """Every program's seconds, for the rows with more than one peer."""
    by_job = {row.name: {t.name: t for t in row.timings} for row in rows if len(row.timings) > 2}
    names = list(dict.fromkeys(name for timings in by_job.values() for name in timings))
    cells = ([job, *(seconds(timings.get(name)) for name in names)] for job, timings in by_job.items())
    return table(["Seconds", *names], cells) if by_job else ""


def markdown(suites: Sequence[Suite], records: dict[str, Record]) -> str:
    parts = []
    for suite in suites:
        if rows := _rows([suite], records):
            tables = [suite.render(rows)] if suite.render else [rows_table(rows), peers_table(rows)]
            parts += [f"## {suite.title}", *tables]
    if short := [row for row in _rows(suites, records) if row.met is False or _loses(row)]:
        parts += ["## Marks missed and races lost", rows_table(short)]
    parts += ["## Versions and hardware", *_environments(records)]
    return "\n\n".join(filter(None, parts))


def chart(suites: Sequence[Suite], records: dict[str, Record], path: Path) -> bool:
    """Draw each race's lead beside its mark; false if there is nothing to draw."""
    from matplotlib.figure import Figure

    rows = [
        row for row in _rows(suites, records) if row.timings and row.at_least and row.value and row.agrees
    ]
    if not rows:
        return False
    leads, places = [row.value or 0 for row in rows], range(len(rows))
    figure = Figure(figsize=(8, 1.3 + 0.26 * len(rows)), layout="constrained")
    ax = figure.subplots()
    ax.barh(places, [lead - 1 for lead in leads], left=1, height=0.65, color="#8fb8d8", label="measured")
    ax.plot([row.at_least or 0 for row in rows], places, "k|", markersize=12, markeredgewidth=2, label="mark")
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(xscale="log", xlabel="Times as fast as the fastest peer", ylim=(len(rows) - 0.4, -0.6))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.tick_params(which="minor", labelbottom=False)
    ax.set_yticks(places, [row.name for row in rows])
    ax.secondary_yaxis("right").set_ticks(places, list(map(number, leads)))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
    return True


def write_page(page: Path, suites: Sequence[Suite], records: dict[str, Record]) -> None:
    """Replace what stands between the page's two markers, which are added if absent."""
    before, _, rest = (page.read_text(encoding="utf-8") if page.exists() else "# Performance").partition(
        START
    )
    drawn = chart(suites, records, page.parent / CHART)
    picture = [f"![How many times as fast iwls is, job by job]({CHART})"] if drawn else []
    parts = [before.rstrip(), START, *picture, markdown(suites, records), END, rest.partition(END)[2].strip()]
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text("\n\n".join(filter(None, parts)) + "\n", encoding="utf-8")


def _rows(suites: Sequence[Suite], records: dict[str, Record]) -> list[Row]:
    return [row for suite in suites for job in suite.jobs if job in records for row in records[job].rows]


def _loses(row: Row) -> bool:
    return fastest(row.timings) not in (None, *row.timings[:1])


def _environments(records: dict[str, Record]) -> list[str]:
    jobs: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for job, record in records.items():
        jobs.setdefault((("Date", record.date), *record.environment.items()), []).append(job)
    return [
        table(["Jobs", ", ".join(names) if len(jobs) > 1 else "all"], facts) for facts, names in jobs.items()
    ]
