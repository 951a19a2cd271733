import numpy as np
import pytest

from olaf_pulse import flat
from olaf_pulse.block import PatchError

OLD = np.random.default_rng(0).integers(0, 2**16, 150_000, dtype=np.uint16)
NEW = np.where(np.arange(len(OLD)) % 100 == 0, OLD + 1, OLD)
PATCH = flat.diff(OLD, NEW)


def test_a_sparse_patch_is_small_and_exact():
    assert np.array_equal(flat.apply(PATCH, OLD), NEW)
    assert len(PATCH) < 4 * 1500 + 64


def test_a_patch_with_no_base_applies_to_anything_of_its_length():
    assert np.array_equal(flat.apply(flat.diff(None, NEW), np.zeros_like(OLD)), NEW)


@pytest.mark.parametrize(
    ("patch", "base", "message"),
    [
        (PATCH, NEW, "other weights"),
        (PATCH, OLD[:-1], "other weights"),
        (PATCH[:10], OLD, "cut short"),
        (PATCH[:-1] + bytes([PATCH[-1] ^ 1]), OLD, "wrong hash"),
        (b"\x02" + PATCH[1:], OLD, "format 2"),
    ],
    ids=["applied twice", "other size", "cut", "damaged", "later format"],
)
def test_a_wrong_patch_is_refused_and_changes_nothing(patch, base, message):
    before = base.copy()
    with pytest.raises(PatchError, match=message):
        flat.apply(patch, base)
    assert np.array_equal(base, before)
