"""Models as small JSON files, which hold no row of data and run no code."""

import os
from typing import TYPE_CHECKING

from iwls.errors import IwlsError
from iwls.families import Family
from iwls.links import Link
from iwls.model import Model
from iwls.saved import document
from iwls.saved.design import design_from_json, design_to_json, family_from_json, family_to_json
from iwls.saved.model import model_from_json, model_to_json, search_from_json, search_to_json

if TYPE_CHECKING:
    from iwls.selection.path import PathEstimates
    from iwls.selection.search import Search

__all__ = ["read", "save_fit", "save_path"]


def save_fit(model: Model, search: "Search | None", path: str | os.PathLike[str]) -> None:
    """Write a fit, with the record of the search that chose it."""
    content = {"kind": "fit", **design_to_json(model.design), "family": family_to_json(model.family)}
    document.write(
        _checked(path), content | model_to_json(model) | {"search": search and search_to_json(search)}
    )


def save_path(penalized: "PathEstimates", path: str | os.PathLike[str]) -> None:
    """Write an elastic net path."""
    from iwls.saved.path import path_to_json

    content = {"kind": "path", **design_to_json(penalized.design), "family": family_to_json(penalized.family)}
    document.write(_checked(path), content | path_to_json(penalized))


def read(
    path: str | os.PathLike[str], family: Family | None, link: Link | None
) -> "tuple[Model, Search | None] | PathEstimates":
    """What `save_fit` or `save_path` was given, without its rows."""
    _checked(path)
    try:
        file = document.read(path)
        kind = file["kind"].choice(("fit", "path"))
        design, family = design_from_json(file), family_from_json(file["family"], family, link)
        if kind == "path":
            from iwls.saved.path import path_from_json

            return path_from_json(file, design, family)
        return model_from_json(file, design, family), file["search"].optional(search_from_json)
    except IwlsError as error:
        raise IwlsError(f"Cannot load {path}: {error}") from error.__cause__


def _checked(path: str | os.PathLike[str]) -> str | os.PathLike[str]:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise IwlsError(f'Give the path of a model file, such as "model.json"; got {path!r:.60}.')
    return path
