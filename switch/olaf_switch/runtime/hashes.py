"""v1model's hash algorithms, each over a run of bytes, and its random numbers."""

from olaf_switch.native.memory import Bytes, Words


def csum16(data: Bytes, length: int) -> int:
    total = 0
    for index in range(length // 2):
        total += data[2 * index] << 8 | data[2 * index + 1]
    if length % 2:
        total += data[length - 1] << 8
    total = (total & 0xFFFF) + (total >> 16)
    return ~(total + (total >> 16)) & 0xFFFF


def crc16(data: Bytes, length: int) -> int:
    return _reflected_crc(data, length, 0xA001, 0)


def crc32(data: Bytes, length: int) -> int:
    return _reflected_crc(data, length, 0xEDB88320, 0xFFFFFFFF) ^ 0xFFFFFFFF


def _reflected_crc(data: Bytes, length: int, polynomial: int, remainder: int) -> int:
    for index in range(length):
        remainder ^= data[index]
        for _ in range(8):
            remainder = (remainder >> 1) ^ (polynomial & -(remainder & 1))
    return remainder


def xor16(data: Bytes, length: int) -> int:
    result = 0
    for index in range(length):
        result ^= data[index] if index % 2 else data[index] << 8
    return result


def identity(data: Bytes, length: int) -> int:
    result = 0
    for index in range(min(length, 8)):
        result = result << 8 | data[index]
    return result


ALGORITHMS = {
    "csum16": csum16,
    "crc16": crc16,
    "crc16_custom": crc16,  # Only BMv2's Thrift interface can change a custom CRC's defaults.
    "crc32": crc32,
    "crc32_custom": crc32,
    "xor16": xor16,
    "identity": identity,
}


def append_bits(target: Bytes, position_bits: int, source: Bytes, count_bits: int) -> None:
    """Extend a hash's input at any bit position, leaving the rest of its last byte zero."""
    shift = position_bits % 8
    target += position_bits // 8
    carried = target[0] if shift else 0
    for index in range((count_bits + 7) // 8):
        target[index] = carried | source[index] >> shift
        carried = source[index] << (8 - shift) & 0xFF
    target[(count_bits + 7) // 8] = carried


def random_32_bits(state: Words) -> int:
    """The high half of a 64-bit linear congruential generator."""
    state[0] = state[0] * 6364136223846793005 + 1442695040888963407
    return state[0] >> 32 & 0xFFFFFFFF


def random_64_bits(state: Words) -> int:
    return random_32_bits(state) << 32 | random_32_bits(state)
