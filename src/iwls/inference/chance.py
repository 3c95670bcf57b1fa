"""Random numbers tied to rows, so that a seed gives the same draws however the rows are split."""

import numpy as np

from iwls.basics import Floats, Ints
from iwls.errors import whole


def stream_key(seed: int, *labels: int) -> int:
    """A key for `row_uniforms`. Different labels give independent streams from one seed."""
    sequence = np.random.SeedSequence(whole("seed", seed, 0), spawn_key=labels)
    return int(sequence.generate_state(1, np.uint64)[0])


def row_uniforms(positions: Ints, key: int) -> Floats:
    """A uniform number strictly between 0 and 1 for each row: its term of the SplitMix64 sequence."""
    bits = positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return ((bits >> np.uint64(12)).astype(float) + 0.5) / 2.0**52
