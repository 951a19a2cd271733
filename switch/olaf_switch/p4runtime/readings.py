"""Counter values and meter rates, between P4Runtime's form and the switch's own."""

from finsy.proto import p4r

from olaf_switch.control.arrays import write_rates
from olaf_switch.entries import Count, MeterRates
from olaf_switch.errors import InvalidArgumentError, UnsupportedError
from olaf_switch.runtime.meters import MeterCell

_MAX_INT64 = (1 << 63) - 1


def decode_count(data: p4r.CounterData) -> Count:
    if data.packet_count < 0 or data.byte_count < 0:
        raise InvalidArgumentError("a count cannot be negative")
    return Count(data.packet_count, data.byte_count)


def encode_count(count: Count) -> p4r.CounterData:
    packets, size_bytes = (min(number, _MAX_INT64) for number in count)
    return p4r.CounterData(packet_count=packets, byte_count=size_bytes)


def decode_rates(config: p4r.MeterConfig) -> MeterRates:
    if config.eburst:
        raise UnsupportedError("single-rate meters (eburst)")
    rates = MeterRates(config.cir, config.cburst, config.pir, config.pburst)
    write_rates(MeterCell.allocate(), rates)  # The switch's own checks, before anything changes.
    return rates


def encode_rates(rates: MeterRates | None) -> p4r.MeterConfig | None:
    """A meter that is always green has no config."""
    if rates is None:
        return None
    cir, cburst, pir, pburst = map(int, rates)
    return p4r.MeterConfig(cir=cir, cburst=cburst, pir=pir, pburst=pburst)


def rates_to_write(entry: p4r.MeterEntry | p4r.DirectMeterEntry) -> MeterRates | None:
    if entry.HasField("counter_data"):
        raise UnsupportedError("a meter's counters by colour")
    return decode_rates(entry.config) if entry.HasField("config") else None
