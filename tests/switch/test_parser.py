import pytest

from olaf_switch import PacketError, TableFullError
from tests.switch.samples import switch_with

# Each frame is the kind, a byte for the error, a byte of input or result, and the rest.
CASES = {
    "no case matches, which BMv2 accepts": ("ff 00 00 aa", "ff 00 00 aa"),
    "a stack fills until a label says it is last": ("10 00 00 02 05 aa", "10 00 00 02 05 aa"),
    "a stack overflows": ("10 00 00 02 04 06 09", "10 03 00 02 04 06 09"),
    "the frame ends within a stack": ("10 00 00 02", "10 01 00 02"),
    "push drops the deepest label": ("11 00 00 02 04 07 aa", "11 00 00 fe 02 04 aa"),
    "pop moves labels up": ("12 00 00 02 04 07 aa", "12 00 00 07 aa"),
    "a stack is indexed at run time": ("13 00 01 02 09", "13 00 04 02 09"),
    "a varbit keeps its length when copied": ("20 00 10 01 aabb cc", "20 00 10 01aabb 01aabb cc"),
    "a varbit may be empty": ("20 00 00 01 cc", "20 00 00 01 01 cc"),
    "a varbit is too long for its header": ("20 00 28 01 aabbccddee", "20 04 28 01 aabbccddee"),
    "a varbit is too long for the frame": ("20 00 10 01 aa", "20 01 10 01 aa"),
    "a varbit is not whole bytes": ("20 00 04 01 aa", "20 05 04 01 aa"),
    "a union has one valid member": ("30 00 00 01 ee", "30 00 00 abcd ee"),
    "lookahead consumes nothing": ("40 00 00 12 45", "40 00 24 12 45"),
    "lookahead passes the end": ("40 00 00 12", "40 01 00 12"),
    "verify raises the program's own error": ("40 00 00 12 35", "40 06 23 12 35"),
    "advance discards bytes": ("60 00 10 aa bb cc", "60 00 10 cc"),
    "advance passes the end": ("60 00 20 aa bb cc", "60 01 20 aa bb cc"),
    "the first header is cut short": ("10 00", "10 00"),
    "the frame is empty": ("", ""),
}


@pytest.fixture(scope="module")
def switch():
    return switch_with("parsing")


@pytest.mark.parametrize(("sent", "expected"), CASES.values(), ids=CASES)
def test_the_frame_comes_out_right_when(switch, sent, expected):
    assert switch.inject(0, bytes.fromhex(sent)) == [(1, bytes.fromhex(expected))]


def test_a_value_set_matches_what_the_control_plane_wrote(switch):
    def is_member(value):
        return switch.inject(0, bytes([0x50, 0, value]))[0][1][1] == 0

    chosen = switch.value_set("Parse.chosen")
    assert not is_member(0)
    chosen.write([0b1010_101, 0])
    assert [value for value in range(256) if is_member(value)] == [0, 8, 0xA5, 0xAD]
    with pytest.raises(TableFullError):
        chosen.write([1, 2, 3])


@pytest.mark.parametrize(("sent", "complaint"), [("13 00 03 03", "stack"), ("70 00 00", "endless")])
def test_a_bad_stack_index_or_an_endless_parser_is_reported(switch, sent, complaint):
    with pytest.raises(PacketError, match=complaint):
        switch.inject(0, bytes.fromhex(sent))
