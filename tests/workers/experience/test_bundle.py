import struct
import tracemalloc

import numpy as np
import pytest

from olaf_workers.experience import Bundle, BundleError
from tests.workers.experience.samples import bundle, sealed

ARRAYS = {
    "observations": np.arange(24, dtype=np.float32).reshape(2, 3, 4).transpose(1, 0, 2),
    "ended": np.array([True, False, True]),
    "pixels": np.arange(5, dtype=np.uint8),
    "episode_returns": np.zeros((0, 4)),
    "scalar": np.array(-3),
}


def test_arrays_keep_their_values_types_and_shapes_and_are_aligned():
    decoded = Bundle.decode(bundle(arrays=ARRAYS).encode()).arrays
    assert list(decoded) == list(ARRAYS)
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(decoded[name], array, strict=True)
        assert decoded[name].flags.aligned


def test_format_1_stays_as_it_is():
    stored = bytes.fromhex(
        "014f5842 0a000000 32000000 01000000 07000000 03000000 feffffffffffffff 01000000 00000000"
        + b"r".ljust(28, b"\0").hex()
        + "3c6634 01 01000000"
        + "00" * 28
        + "0000803f 00000000"
    )
    stored = sealed(stored)
    assert bundle(3, arrays={"r": np.ones(1, np.float32)}, ended_us=-2).encode() == stored
    assert Bundle.decode(stored).ended_us == -2


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"arrays": {"a": np.array([object()])}}, "holds object"),
        ({"arrays": {"a": np.zeros(1, ">f4")}}, "holds >f4"),
        ({"arrays": {"a": np.zeros((1,) * 9)}}, "9 dimensions"),
        ({"arrays": {"a" * 29: np.zeros(1)}}, "up to 28 letters"),
        ({"arrays": {f"a{n}": np.zeros(1) for n in range(65)}}, "65 arrays"),
        ({"arrays": {"a": np.broadcast_to(np.zeros(1), 2**31)}}, "lower ppo.steps"),
        ({"trajectories": 0}, "0 trajectories"),
        ({"version": -1}, "does not fit"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(fields, says):
    with pytest.raises(BundleError, match=says):
        bundle(**fields).encode()


def test_a_later_format_is_named():
    with pytest.raises(BundleError, match="format 2"):
        Bundle.decode(b"\2" + bundle().encode()[1:])


def test_a_bundle_that_is_cut_short_or_goes_on_is_refused():
    data = bundle(arrays=ARRAYS).encode()[:-8]
    for damaged in [data + b"\0", *(data[:length] for length in range(len(data)))]:
        with pytest.raises(BundleError):
            Bundle.decode(sealed(damaged))


def test_a_flipped_bit_is_refused_wherever_it_is():
    data = bundle(arrays=ARRAYS).encode()
    for at in range(len(data)):
        damaged = bytearray(data)
        damaged[at] ^= 1 << at % 8
        with pytest.raises(BundleError):
            Bundle.decode(bytes(damaged))


@pytest.mark.parametrize("shape", [(2**32 - 1,) * 8, (0, *(2**32 - 1,) * 7), (2**27,) + (1,) * 7])
def test_a_huge_shape_is_refused_before_any_allocation(shape):
    data = bytearray(bundle(size=0).encode()[:-8])
    struct.pack_into("<B8I", data, 71, 8, *shape)
    tracemalloc.start()
    try:
        with pytest.raises(BundleError, match="damaged at byte"):
            Bundle.decode(sealed(data))
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()
