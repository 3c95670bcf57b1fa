"""Learn centres, knots and the like from all rows, before incomplete ones are dropped."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from iwls.data.columns import Factor, Piece
from iwls.design.evaluate import evaluate, numbers
from iwls.design.learners import LEARNERS
from iwls.design.levels import Tally, tally
from iwls.design.values import Learned, State, finite
from iwls.engine.parts import Parts
from iwls.formula import Call, Expr, Name

_Job = Generator[Callable[[Piece, Learned], Any], Any, State]
"""Yields what to compute on each piece, is sent the sum, and at last returns the call's state."""


def learn(
    exprs: Iterable[Expr], pieces: Parts[Piece], counts: Expr | None = None, known: Learned | None = None
) -> Learned:
    """The known states, and one for each call in the expressions that needs one and has none.

    All calls share their passes. With `counts`, the result is that of repeating the rows.
    """
    learned = dict(known or {})
    parts = (part for expr in exprs if type(expr) is not Name for part in expr.walk())
    todo = {
        part: None for part in parts if isinstance(part, Call) and learns(part) and part.key not in learned
    }
    while todo:
        ready = [call for call in todo if not any(part in todo for part in call.args[0].walk())]
        learned |= _run({call.key: _job(call, counts) for call in ready}, pieces, dict(learned))
        todo = {call: None for call in todo if call.key not in learned}
    return learned


def learns(call: Call) -> bool:
    if call.function == "cut":
        return len(call.option("breaks")) == 1
    return call.function == "as.numeric" or (call.function in LEARNERS and not call.option("raw"))


def _run(jobs: dict[str, _Job], pieces: Parts[Piece], learned: Learned) -> Learned:
    """Advance all jobs together, one pass at a time, until each has its state."""
    states: Learned = {}
    sums: dict[str, Any] = dict.fromkeys(jobs)
    while True:
        requests = {}
        for key, total in sums.items():
            try:
                requests[key] = jobs[key].send(total)
            except StopIteration as finished:
                states[key] = finished.value
        if not requests:
            return states
        sums = pieces.sum(partial(_answer, requests, learned))


def _answer(
    requests: dict[str, Callable[[Piece, Learned], Any]], learned: Learned, piece: Piece
) -> dict[str, Any]:
    return {key: request(piece, learned) for key, request in requests.items()}


def _job(call: Call, counts: Expr | None) -> _Job:
    if call.function == "as.numeric":
        found: Tally | None = yield partial(_every_level, call.args[0])
        return {"levels": list(found.levels(call.args[0].text)) if found else []}
    passes, total = LEARNERS[call.function](call), None
    while True:
        try:
            function = passes.send(total)
        except StopIteration as finished:
            return finished.value
        total = yield partial(_on_values, function, call, counts)


def _on_values(
    function: Callable[..., Any], call: Call, counts: Expr | None, piece: Piece, learned: Learned
) -> Any:
    """Apply a learner's function to the values that are present, and their counts."""
    x = finite(numbers(call.args[0], piece, learned), call.args[0], call)
    present = ~np.isnan(x)
    if counts is None:
        return function(x if present.all() else x[present], None)
    repeats = numbers(counts, piece, learned)
    present &= (repeats > 0) & (repeats < np.inf)
    return function(x[present], repeats[present])


def _every_level(expr: Expr, piece: Piece, learned: Learned) -> Tally | None:
    """The levels that `as.numeric` numbers, unused ones too. Logicals and bare text have none."""
    value = evaluate(expr, piece, learned)
    if not isinstance(value, Factor):
        return None
    is_made = isinstance(expr, Call) and expr.function in ("factor", "relevel")
    if value.kind in ("text", "logical") and not is_made:
        return None
    return tally(replace(value, codes=np.arange(len(value.levels))) if value.kind == "declared" else value)
