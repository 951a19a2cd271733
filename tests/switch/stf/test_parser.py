import pytest

from olaf_switch import Exact, Lpm, Range, Ternary
from olaf_switch.stf import StfError, parse_script, read_script
from olaf_switch.stf.commands import Add, Call, CheckCounter, Control, Expect, ExpectAnything, Send
from olaf_switch.stf.keys import parse_match
from olaf_switch.stf.names import resolve

ADD = Add("c.t", 10, {"h.a": "0x1*", "h.b": "10/8"}, Call("c.go", {"x": 1, "y": 255}), None)


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("packet 3 0aB 1 ff  # note", Send(3, b"\x0a\xb1\xff")),
        ("EXPECT\t1 0A ** $", Expect(1, "0a**", whole=True)),
        ("expect 1 0a", Expect(1, "0a", whole=False)),
        ("expect 1", ExpectAnything(1)),
        ("add c.t 10 h.a:0x1* h.b:10/8 c.go(x:1,y:0xff)", ADD),
        ('add "c.t" 10 "h.a" : 0x1* "h.b":10 / 8 "c.go" ( "x": 0b1, "y": 0255 )', ADD),
        ("add t h[7:0]:1 go() = A", Add("t", None, {"h[7:0]": "1"}, Call("go", {}), "A")),
        ("add t h.isValid():1 go()", Add("t", None, {"h.isValid()": "1"}, Call("go", {}), None)),
        ("check_counter c($A) bytes >= 0x10", CheckCounter("c", "A", "bytes", ">=", 16)),
        ("mc_node_create 4 1 2", Control("mc_node_create", "", (4, 1, 2))),
        (
            "meter_set_rates m 0 0.5:7 1:9",
            Control("meter_set_rates", "m", (0,), ((0.5, 7), (1, 9))),
        ),
    ],
)
def test_a_line_becomes_its_command(line, command):
    assert parse_script(line).commands == {1: command}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pakcet 0 00", "did you mean 'packet'"),
        ("packet 0 abc", "3 hex digits"),
        ("packet 0 0x00", "'x' is not a hex digit"),
        ("packet 0 **", "'\\*' is not a hex digit"),
        ("packet 00ff", "expected `packet PORT HEX`"),
        ("expect 0 00 $ 00", "expected `expect PORT"),
        ("add t k:1 go", "expected `add TABLE"),
        ("add t k:1 k:2 go()", "k is given twice"),
        ("add t k:1 go(1)", "expected NAME:VALUE"),
        ("add t k:1 go(x:10.0.0.1)", "not a number"),
        ("register_write r 1", "expected `register_write REGISTER INDEX VALUE`"),
        ("meter_array_set_rates m inf:1 1:1", "not a rate"),
    ],
)
def test_a_bad_line_is_named_by_file_and_number(tmp_path, line, message):
    path = tmp_path / "bad.stf"
    path.write_text(f"# A comment\n\n{line}\n")
    with pytest.raises(StfError, match=f"bad.stf:3: .*{message}"):
        read_script(path)


def test_a_file_with_no_commands_does_not_pass_as_a_test():
    with pytest.raises(StfError, match="no commands"):
        parse_script("# packet 0 00\n")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    path = tmp_path / "windows.stf"
    path.write_bytes("packet 0 00 # café\r\nexpect 1 00$\r\n".encode(encoding))
    assert read_script(path).commands == {1: Send(0, b"\0"), 2: Expect(1, "00", whole=True)}


@pytest.mark.parametrize(
    ("text", "kind", "match"),
    [
        ("0x0102", "exact", Exact(0x102)),
        ("0x1*3*", "ternary", Ternary(0x1030, 0xF0F0)),
        ("0x25", "ternary", Ternary(0x25, 0xFF)),
        ("0b1*", "ternary", Ternary(2, 2)),
        ("37", "ternary", Ternary(37, 0xFFFF)),
        ("0x1234&&&0xff", "ternary", Ternary(0x34, 0xFF)),
        ("0x12**", "lpm", Lpm(0x1200, 8)),
        ("0x1234/4", "lpm", Lpm(0x1000, 4)),
        ("7", "lpm", Lpm(7, 16)),
        ("3->0x10", "range", Range(3, 16)),
    ],
)
def test_a_key_is_read_for_its_kind_of_match(text, kind, match):
    assert parse_match(text, kind, 16) == match


@pytest.mark.parametrize(
    ("text", "kind"), [("0x1*", "exact"), ("0x*1", "lpm"), ("1/17", "lpm"), ("1*", "ternary")]
)
def test_a_key_that_its_field_cannot_match_is_refused(text, kind):
    with pytest.raises(ValueError, match=text[-1].replace("*", r"\*")):
        parse_match(text, kind, 16)


NAMES = ["in.route", "out.route", "in.acl", "in.big_acl", "h.tag[0].id", "h.ip.$valid$"]


@pytest.mark.parametrize(
    ("short", "full"),
    [
        ("acl", "in.acl"),
        ("tag$0.id", "h.tag[0].id"),
        ("ip.valid", "h.ip.$valid$"),
        ("ip", NAMES[5]),
    ],
)
def test_a_name_may_be_shortened(short, full):
    assert resolve("table", short, NAMES) == full


def test_an_ambiguous_or_mistyped_name_gets_its_candidates():
    with pytest.raises(ValueError, match=r"could be in\.route or out\.route"):
        resolve("table", "route", NAMES)
    with pytest.raises(ValueError, match=r"did you mean in\.big_acl"):
        resolve("table", "bigacl", NAMES)
