"""P4Runtime's byte strings: big-endian, any padding on the way in, the shortest on the way out."""

from olaf_switch.errors import InvalidArgumentError, UnsupportedError


def decode(data: bytes, width_bits: int, what: str) -> int:
    """Read an unsigned value that must fit `width_bits`. `what` names it in the error."""
    if not width_bits:
        raise UnsupportedError(f"values that P4Info gives no width, such as {what}")
    if not data:
        raise InvalidArgumentError(f"{what} is an empty byte string; zero is one zero byte")
    value = int.from_bytes(data)
    if value >> width_bits:
        raise InvalidArgumentError(f"{what} is {value:#x}, which does not fit {width_bits} bits")
    return value


def encode(value: int) -> bytes:
    """The canonical form of an unsigned value."""
    return value.to_bytes(max(1, (value.bit_length() + 7) // 8))


def decode_signed(data: bytes, width_bits: int, what: str) -> int:
    """Read an `int<W>`, and return its `width_bits` bits as an unsigned number."""
    decode(data, 8 * len(data), what)
    value = int.from_bytes(data, signed=True)
    if not -(1 << width_bits - 1) <= value < 1 << width_bits - 1:
        raise InvalidArgumentError(f"{what} is {value}, which does not fit int<{width_bits}>")
    return value % (1 << width_bits)


def encode_signed(bits: int, width_bits: int) -> bytes:
    """The canonical form of the `int<W>` whose bits are `bits`."""
    value = bits - (1 << width_bits) if bits >> width_bits - 1 else bits
    return value.to_bytes(max(value, ~value).bit_length() // 8 + 1, signed=True)
