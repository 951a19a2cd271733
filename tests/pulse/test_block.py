import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from olaf_pulse import block
from olaf_pulse.block import Encoding, PatchError

OLD = np.random.default_rng(0).integers(0, 2**16, 640, dtype=np.uint16)


def flipped(count, bits):
    new = OLD.copy()
    new[:count] ^= bits
    return new


@pytest.mark.parametrize(
    ("new", "encoding", "size"),
    [
        (OLD, Encoding.SAME, 1),
        (flipped(3, 0x0101), Encoding.SPARSE, 1 + 3 * 4),
        (flipped(400, 0x0001), Encoding.BITMAP, 1 + 160 + 400),
        (flipped(640, 0x0101), Encoding.DENSE, 1 + 1280),
    ],
)
def test_the_smallest_encoding_is_chosen(new, encoding, size):
    data = block.encode(OLD, new)
    assert (data[0], len(data)) == (encoding, size)
    assert np.array_equal(block.decode(data, OLD), new)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(1, 700), st.floats(0, 1), st.sampled_from([1, 256, 0xFFFF]), st.integers(0, 99))
def test_any_change_decodes_exactly_and_costs_at_most_a_byte_over_dense(size, share, bits, seed):
    rng = np.random.default_rng(seed)
    old = rng.integers(0, 2**16, size, dtype=np.uint16)
    new = np.where(rng.random(size) < share, old ^ bits, old).astype(np.uint16)
    before, data = old.copy(), block.encode(old, new)
    assert np.array_equal(block.decode(data, old), new)
    assert np.array_equal(old, before)
    assert len(data) <= new.nbytes + 1


def test_bits_are_compared_so_a_signed_zero_changes_and_a_nan_does_not():
    old = np.array([0.0, np.nan] * 20, np.float16).view(np.uint16)
    new = old.copy()
    new[0] = np.float16(-0.0).view(np.uint16)
    assert block.encode(old, new) == bytes([Encoding.SPARSE, 0, 0, 0x00, 0x80])


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x09",
        b"\x00x",
        b"\x01short!",
        b"\x02\xff\xff\x00\x00",
        b"\x02abc",
        b"\x03" + b"\xff" * 161,
    ],
)
def test_a_block_that_does_not_fit_its_base_is_refused(data):
    with pytest.raises(PatchError):
        block.decode(data, OLD)
