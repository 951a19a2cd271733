import numpy as np
import pytest

from olaf_core.wire.blocks import decode_all, encode_all
from olaf_pulse import block


def versions(rng, length, width):
    """Each block changes at a rate of its own, in its low bytes or in both."""
    old = rng.integers(0, 2**16, length, np.uint16)
    rates = rng.choice([0, 0.01, 0.08, 0.1, 0.5, 0.9, 1], length).repeat(width)[:length]
    masks = rng.choice([0xFF, 0xFFFF], length).repeat(width)[:length]
    changes = rng.integers(0, 2**16, length) & masks * (rng.random(length) < rates)
    return old, old ^ changes.astype(np.uint16)


@pytest.mark.parametrize(("length", "width"), [(60_001, 640), (20_002, 128), (999, 7), (3, 640)])
def test_the_compiled_codec_gives_the_blocks_of_the_reference(length, width):
    old, new = versions(np.random.default_rng(length), length, width)
    spans = [slice(start, start + width) for start in range(0, length, width)]
    blocks = encode_all(old, new, width)
    assert blocks == [block.encode(old[span], new[span]) for span in spans]
    assert length < width or {data[0] for data in blocks} == {0, 1, 2, 3}
    before = old.copy()
    assert np.array_equal(decode_all(blocks, old, width), new)
    assert np.array_equal(old, before)


def test_a_damaged_block_decodes_as_in_the_reference_or_not_at_all():
    rng, refused = np.random.default_rng(0), 0
    for _ in range(1500):
        old, new = versions(rng, length := int(rng.integers(1, 60)), length)
        data = bytearray(block.encode(old, new))
        data[rng.integers(len(data))] ^= 1 << rng.integers(8)
        data = bytes(data + bytes(4))[: len(data) + rng.choice([0, 0, 0, -4, -1, 1, 4])]
        try:
            expected = block.decode(data, old)
        except block.PatchError:
            expected, refused = None, refused + 1
        assert np.array_equal(decode_all([data], old, length), expected)
    assert 500 < refused < 1400


def test_too_few_blocks_do_not_fit():
    assert decode_all([b"\0"], np.zeros(8, np.uint16), 4) is None
