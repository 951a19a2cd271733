// The packet picks a table and gives it a key. The action writes its argument into the packet.
#include <core.p4>
#include <v1model.p4>

header query_h { bit<8> which; bit<8> small; bit<64> medium; bit<128> large; bit<16> answer; }
struct headers_t { query_h query; }
struct metadata_t {}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t std) {
    state start { packet.extract(hdr.query); transition accept; }
}

control In(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    direct_counter(CounterType.packets_and_bytes) hits;
    direct_meter<bit<16>>(MeterType.packets) policer;
    action_selector(HashAlgorithm.identity, 4, 8) spread;

    action answer(bit<16> value) { hdr.query.answer = value; }
    action answer_sum(bit<9> narrow, bit<100> wide) {
        hdr.query.answer = (bit<16>) narrow + wide[99:84];
    }
    action answer_colour() { policer.read(hdr.query.answer); }

    table by_exact {
        key = { hdr.query.small: exact; hdr.query.large: exact; }
        actions = { answer; answer_sum; }
        default_action = answer(0);
        counters = hits;
        size = 64;
    }
    table by_prefix {
        key = { hdr.query.small: exact; hdr.query.large: lpm; }
        actions = { answer; }
        default_action = answer(0);
    }
    table by_priority {
        key = { hdr.query.small: optional; hdr.query.medium: range; hdr.query.large: ternary; }
        actions = { answer; }
        default_action = answer(0);
    }
    table fixed {
        key = { hdr.query.small: ternary; }
        actions = { answer; }
        const default_action = answer(3);
        const entries = { 0x11 &&& 0xff: answer(1); 0x10 &&& 0xf0: answer(2); }
    }
    table keyless { actions = { answer; } default_action = answer(9); }
    table indirect {
        key = { hdr.query.small: exact; hdr.query.medium: selector; }
        actions = { answer; }
        implementation = spread;
    }
    table metered {
        key = { hdr.query.small: exact; }
        actions = { answer_colour; }
        meters = policer;
    }

    apply {
        std.egress_spec = 1;
        switch (hdr.query.which) {
            0: { by_exact.apply(); }
            1: { by_prefix.apply(); }
            2: { by_priority.apply(); }
            3: { fixed.apply(); }
            4: { keyless.apply(); }
            5: { if (indirect.apply().miss) { hdr.query.answer = 0xdead; } }
            6: { metered.apply(); }
        }
    }
}

control Out(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {}
}
control Nothing(inout headers_t hdr, inout metadata_t meta) { apply {} }
control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }
V1Switch(Parse(), Nothing(), In(), Out(), Nothing(), Deparse()) main;
