"""iwls against peers: who counts, and by how much we lead."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from benchmarks.registry import Settings, Skip
from benchmarks.results import Row, Timing

# A peer is hopeless once a run takes this many times the fastest peer's, or LEAST_CAP seconds if more.
HOPELESS, LEAST_CAP = 3, 3.0


class Peer(Protocol):
    """Usually `partial(time_apart, ...)` or `partial(time_r, ...)`."""

    def __call__(self, *, cap: float | None) -> Timing: ...


def close(ours: Any, theirs: Any, rtol: float = 1e-7) -> bool:
    return bool(np.allclose(ours, theirs, rtol=rtol, atol=0))


def race(
    settings: Settings,
    name: str,
    what: str,
    ours: Timing,
    peers: Mapping[str, Peer],
    at_least: float | None,
    *,
    same: Callable[[Any, Any], bool] = close,
    cap: float | None = 60,
) -> Row:
    """Time the peers, likely winners first, and compare with the fastest that gives our answer."""
    if settings.stored is not None:
        earlier = settings.stored.get(name)
        timings = earlier.timings[1:] if earlier and earlier.what == what else []
        return compare(name, what, ours, [_judged(timing, ours, same) for timing in timings], at_least)
    timings = []
    for peer_name, peer in peers.items():
        timings.append(_judged(replace(_attempt(peer, cap), name=peer_name), ours, same))
        if (best := fastest(timings)) and best.status == "ok" and best.seconds:
            cap = max(HOPELESS * best.seconds, LEAST_CAP)
    return compare(name, what, ours, timings, at_least)


def compare(name: str, what: str, ours: Timing, peers: list[Timing], at_least: float | None) -> Row:
    """The row for times already taken. Against a peer that was cut off, the lead is a lower bound."""
    best, statuses = fastest(peers), {timing.status for timing in peers}
    lead = best.seconds / ours.seconds if best and best.seconds and ours.seconds else None
    agrees = "ok" in statuses or "differs" not in statuses
    return Row(name, what, lead, "times", at_least, timings=[ours, *peers], agrees=agrees)


def fastest(timings: list[Timing]) -> Timing | None:
    counted = [timing for timing in timings if timing.status in ("ok", "cut off")]
    return min(counted, key=lambda timing: timing.seconds or 0, default=None)


def _attempt(peer: Peer, cap: float | None) -> Timing:
    try:
        return peer(cap=cap)
    except Skip as reason:
        return Timing("", status="skipped", note=str(reason))
    except Exception as error:
        return Timing("", status="failed", note=" ".join(f"{type(error).__name__}: {error}".split())[:200])


def _judged(timing: Timing, ours: Timing, same: Callable[[Any, Any], bool]) -> Timing:
    if timing.status not in ("ok", "differs") or ours.answer is None:
        return timing
    if timing.answer is not None and same(ours.answer, timing.answer):
        return replace(timing, status="ok", note="")
    return replace(timing, status="differs", note=f"{timing.answer} against our {ours.answer}"[:300])
