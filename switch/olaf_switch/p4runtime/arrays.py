"""Indexed counters, meters and registers. An entry with no index stands for every element."""

from collections.abc import Iterator, Sequence

from finsy.proto import p4d, p4i, p4r

from olaf_switch.errors import InvalidArgumentError, OutOfRangeError, UnsupportedError
from olaf_switch.p4runtime import bytestrings, readings
from olaf_switch.p4runtime.store import MODIFY, Change, Store


class Counters(Store):
    def write(self, _: Change, entry: p4r.CounterEntry) -> None:
        info = self.schema.counters[entry.counter_id]
        indices, counter = _indices(entry, info), self.switch.counter(info.preamble.name)
        count = readings.decode_count(entry.data)
        for index in indices if entry.HasField("data") else ():
            counter.write(index, count)

    def read(self, query: p4r.CounterEntry) -> Iterator[p4r.CounterEntry]:
        for info in self.schema.counters.select(query.counter_id):
            indices, counter = _indices(query, info), self.switch.counter(info.preamble.name)
            # A whole array is read at one instant, so that its elements add up.
            counts = [counter.read(indices[0])] if len(indices) == 1 else counter.read_all()
            for index, count in zip(indices, counts, strict=True):
                yield p4r.CounterEntry(
                    counter_id=info.preamble.id,
                    index=p4r.Index(index=index),
                    data=readings.encode_count(count),
                )

    def snapshot(self) -> Iterator[tuple[Change, p4r.CounterEntry]]:
        return ((MODIFY, e) for e in self.read(p4r.CounterEntry()) if e.data.ListFields())


class Meters(Store):
    def write(self, _: Change, entry: p4r.MeterEntry) -> None:
        info, rates = self.schema.meters[entry.meter_id], readings.rates_to_write(entry)
        for index in _indices(entry, info):
            self.switch.meter(info.preamble.name).write(index, rates)

    def read(self, query: p4r.MeterEntry) -> Iterator[p4r.MeterEntry]:
        for info in self.schema.meters.select(query.meter_id):
            meter = self.switch.meter(info.preamble.name)
            for index in _indices(query, info):
                yield p4r.MeterEntry(
                    meter_id=info.preamble.id,
                    index=p4r.Index(index=index),
                    config=readings.encode_rates(meter.read(index)),
                )

    def snapshot(self) -> Iterator[tuple[Change, p4r.MeterEntry]]:
        return ((MODIFY, e) for e in self.read(p4r.MeterEntry()) if e.HasField("config"))


class Registers(Store):
    def write(self, _: Change, entry: p4r.RegisterEntry) -> None:
        info = self.schema.registers[entry.register_id]
        indices, register = _indices(entry, info), self.switch.register(info.preamble.name)
        decode = bytestrings.decode_signed if _is_signed(info) else bytestrings.decode
        value = decode(entry.data.bitstring, register.width, f"the bitstring for {register.name}")
        for index in indices:
            register.write(index, value)

    def read(self, query: p4r.RegisterEntry) -> Iterator[p4r.RegisterEntry]:
        for info in self.schema.registers.select(query.register_id):
            indices, register = _indices(query, info), self.switch.register(info.preamble.name)
            values = [register.read(indices[0])] if len(indices) == 1 else register.read_all()
            signed, width = _is_signed(info), register.width
            for index, bits in zip(indices, values, strict=True):
                data = (
                    bytestrings.encode_signed(bits, width) if signed else bytestrings.encode(bits)
                )
                yield p4r.RegisterEntry(
                    register_id=info.preamble.id,
                    index=p4r.Index(index=index),
                    data=p4d.P4Data(bitstring=data),
                )

    def snapshot(self) -> Iterator[tuple[Change, p4r.RegisterEntry]]:
        return ((MODIFY, e) for e in self.read(p4r.RegisterEntry()) if any(e.data.bitstring))


def _indices(
    entry: p4r.CounterEntry | p4r.MeterEntry | p4r.RegisterEntry,
    info: p4i.Counter | p4i.Meter | p4i.Register,
) -> Sequence[int]:
    if not entry.HasField("index"):
        return range(info.size)
    index = entry.index.index
    if index < 0:
        raise InvalidArgumentError(f"the index {index} is negative")
    if index >= info.size:
        raise OutOfRangeError(f"{info.preamble.name} has {info.size} elements, so no index {index}")
    return [index]


def _is_signed(info: p4i.Register) -> bool:
    kind = info.type_spec.WhichOneof("type_spec")
    if kind not in ("bitstring", "new_type", "serializable_enum"):
        raise UnsupportedError(f"access to registers of {kind}, such as {info.preamble.name}")
    return info.type_spec.bitstring.HasField("int")
