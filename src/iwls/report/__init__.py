"""The report: one HTML file that holds a model's results, pictures and cautions."""

import os
from importlib.resources import files

from iwls.errors import IwlsError, optional
from iwls.fitted import Fitted, model_of, search_of
from iwls.inference.summary import summarize
from iwls.progress import Task
from iwls.report.findings import review
from iwls.report.pictures import drawing
from iwls.report.sections import BUILDERS, default_title, headlines
from iwls.storage import atomic_path
from iwls.version import __version__


def write_report(fit: Fitted, path: str | os.PathLike[str], title: str | None) -> None:
    if not isinstance(path, str | os.PathLike):
        raise IwlsError(f'Give the report a file name, such as "report.html"; got {type(path).__name__}.')
    # Opened first, so that a bad path is refused before the work rather than after it.
    with atomic_path(path) as temporary:
        temporary.write_text(_render(fit, title), encoding="utf-8", errors="replace")


def _render(fit: Fitted, title: str | None) -> str:
    jinja2 = optional("jinja2", "plot")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string((files(__name__) / "report.html").read_text(encoding="utf-8"))
    model = model_of(fit)
    with drawing(), Task("Writing the report", len(BUILDERS) + 1) as task:
        found, built = review(model), []
        for build in BUILDERS:
            task.advance()
            built.append(build(fit))
        return template.render(
            title=title or default_title(model),
            formula=model.design.formula.text,
            headlines=headlines(model),
            review=found,
            summary=summarize(model, searched=search_of(fit) is not None),
            sections=[section for section in built if section is not None],
            version=__version__,
        )
