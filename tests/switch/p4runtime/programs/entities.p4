// One of everything that P4Runtime and STF can control. A packet's first byte picks the part to run.
// After an edit, run ./compile.sh.
#include <core.p4>
#include <v1model.p4>

const bit<9> CPU_PORT = 510;

@controller_header("packet_out")
header packet_out_h { bit<9> egress_port; bit<7> tag; }

@controller_header("packet_in")
header packet_in_h { bit<9> ingress_port; bit<7> tag; }

header probe_h { bit<8> part; bit<16> key; bit<8> result; }

struct headers_t { packet_out_h packet_out; packet_in_h packet_in; probe_h probe; }
struct metadata_t { bit<8> color; }

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t std) {
    value_set<bit<16>>(2) marked_keys;

    state start {
        transition select(std.ingress_port) { CPU_PORT: from_controller; default: probe; }
    }
    state from_controller { packet.extract(hdr.packet_out); transition probe; }
    state probe {
        packet.extract(hdr.probe);
        transition select(hdr.probe.key) { marked_keys: marked; default: accept; }
    }
    state marked { hdr.probe.result = 0xee; transition accept; }
}

control Probe(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    counter(4, CounterType.packets_and_bytes) seen;
    direct_counter(CounterType.packets_and_bytes) hits;
    register<bit<12>>(4) cells;
    register<int<16>>(2) offsets;
    meter(2, MeterType.packets) limiter;
    direct_meter<bit<8>>(MeterType.packets) policer;
    action_selector(HashAlgorithm.crc16, 3, 8) choices;

    action mark(bit<8> result) { hdr.probe.result = result; }
    action forward(bit<9> port, bit<8> result) { std.egress_spec = port; mark(result); }
    action discard() { mark_to_drop(std); }
    action police() { policer.read(hdr.probe.result); }

    table by_exact {
        key = { hdr.probe.key: exact; }
        actions = { mark; @tableonly forward; @defaultonly discard; }
        default_action = mark(0xd0);
        counters = hits;
        size = 4;
    }
    table by_prefix {
        key = { hdr.probe.key: lpm; }
        actions = { mark; NoAction; }
        const default_action = NoAction;
    }
    table by_mask {
        key = { hdr.probe.key: ternary; std.ingress_port: optional; }
        actions = { mark; NoAction; }
    }
    table by_range {
        key = { hdr.probe.key: range; }
        actions = { mark; NoAction; }
    }
    table keyless {
        actions = { mark; }
        default_action = mark(0xd5);
    }
    table fixed {
        key = { hdr.probe.key: ternary; }
        actions = { mark; NoAction; }
        const entries = {
            0x1234 &&& 0xffff: mark(1);
            0x1200 &&& 0xff00: mark(2);
        }
    }
    table indirect {
        key = { hdr.probe.key: exact; hdr.probe.result: selector; }
        actions = { mark; NoAction; }
        implementation = choices;
    }
    table policed {
        key = { hdr.probe.key: exact; }
        actions = { police; NoAction; }
        meters = policer;
    }

    apply {
        bit<32> index = (bit<32>)hdr.probe.key;
        bit<12> cell;
        std.egress_spec = 1;
        if (hdr.packet_out.isValid()) {
            std.egress_spec = hdr.packet_out.egress_port;
            hdr.probe.result = (bit<8>)hdr.packet_out.tag;
            hdr.packet_out.setInvalid();
        }
        else if (hdr.probe.part == 1) { by_exact.apply(); }
        else if (hdr.probe.part == 2) { by_prefix.apply(); }
        else if (hdr.probe.part == 3) { by_mask.apply(); }
        else if (hdr.probe.part == 4) { by_range.apply(); }
        else if (hdr.probe.part == 5) { keyless.apply(); }
        else if (hdr.probe.part == 6) { fixed.apply(); }
        else if (hdr.probe.part == 7) { indirect.apply(); }
        else if (hdr.probe.part == 8) { seen.count(index); }
        else if (hdr.probe.part == 9) {
            cells.read(cell, index);
            cells.write(index, (bit<12>)hdr.probe.result);
            offsets.write(0, (int<16>)hdr.probe.key);
            hdr.probe.result = (bit<8>)cell;
        }
        else if (hdr.probe.part == 10) { std.mcast_grp = hdr.probe.key; }
        else if (hdr.probe.part == 11) { clone(CloneType.I2E, index); }
        else if (hdr.probe.part == 12) { std.egress_spec = CPU_PORT; }
        else if (hdr.probe.part == 13) { limiter.execute_meter(index, hdr.probe.result); }
        else if (hdr.probe.part == 14) { policed.apply(); }
    }
}

control Stamp(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (std.egress_rid != 0) { hdr.probe.result = (bit<8>)std.egress_rid; }
        if (std.egress_port == CPU_PORT) { hdr.packet_in = { std.ingress_port, 0x55 }; }
    }
}

control Deparse(packet_out packet, in headers_t hdr) {
    apply { packet.emit(hdr.packet_in); packet.emit(hdr.probe); }
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) { apply {} }

V1Switch(Parse(), NoChecksum(), Probe(), Stamp(), NoChecksum(), Deparse()) main;
