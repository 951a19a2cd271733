"""Values as lanes: 16-bit fixed-point numbers that a switch adds, 128 to a word.

A lane holds `round(value / 2**scale) + bias`, where the bias is the segment's largest magnitude.
So lanes are never negative, and a sum of segments cannot carry from one lane into the next as
long as the sum of their biases stays within MAX_BIAS.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LANE = np.dtype(">u2")
WORD_LANES = 128
WORD_BYTES = WORD_LANES * LANE.itemsize
MAX_WORDS = 5
MAX_BIAS = 32767
MAX_CONTRIBUTORS = 4095

REWARD_UNIT = 1 / 1024
MAX_REWARD = (2**31 - 1) * REWARD_UNIT

PerRow = int | NDArray[np.int64]
Whole = Any
"""An integer in compiled code, or an array of them."""


def lane_weight(index: Whole) -> Whole:
    """Odd, so that no error in one lane goes unseen, and all different, so that no swap does."""
    return (2 * index + 1) * 0x9E3779B1


def header_check(shard: Whole, scale: Whole, bias: Whole, contributors: Whole) -> Whole:
    return (2 * (256 * shard + scale) + 1) * contributors + (bias << 16)


_WEIGHTS = lane_weight(np.arange(MAX_WORDS * WORD_LANES, dtype=np.uint32))


def check_of(
    lanes: NDArray[np.integer],
    *,
    shard: PerRow,
    scale: PerRow,
    bias: PerRow,
    contributors: PerRow,
) -> NDArray[np.int64]:
    """The check of one segment, or of one per row. The checks of merged segments add up."""
    weighted = lanes.astype(np.uint32, copy=False).dot(_WEIGHTS[: lanes.shape[-1]])
    headers = header_check(shard, scale, bias, contributors)
    check: NDArray[np.int64] = (weighted.astype(np.int64) + headers) % 2**32
    return check


def reward_to_wire(reward: float) -> int:
    return round(min(max(reward, -MAX_REWARD), MAX_REWARD) / REWARD_UNIT)
