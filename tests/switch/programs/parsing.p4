// The first byte picks what to parse. The second comes back as the parser's error, and the third
// as a result that depends on the first.
#include <core.p4>
#include <v1model.p4>

error { Odd }

header lead_h { bit<8> kind; bit<8> failure; bit<8> result; }
header label_h { bit<7> value; bit<1> last; }
header option_h { bit<8> tag; varbit<32> data; }
header short_h { bit<8> value; }
header long_h { bit<16> value; }
header_union either_h { short_h short; long_h long; }
struct pair_t { bit<4> high; bit<3> low; }

struct headers_t { lead_h lead; label_h[3] labels; option_h option; option_h copy; either_h either; }
struct metadata_t {}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t std) {
    value_set<pair_t>(2) chosen;

    state start {
        packet.extract(hdr.lead);
        transition select(hdr.lead.kind) {
            0x10 &&& 0xf0: label;
            0x20: option;
            0x30: short;
            0x40: even;
            0x50: member;
            0x60: skip;
            0x70: spin;
        }
    }
    state label {
        packet.extract(hdr.labels.next);
        transition select(hdr.labels.last.last) { 0: label; 1: accept; }
    }
    state option { packet.extract(hdr.option, (bit<32>) hdr.lead.result); transition accept; }
    state short { packet.extract(hdr.either.short); transition accept; }
    state even {
        hdr.lead.result = packet.lookahead<bit<12>>()[7:0];
        verify(hdr.lead.result[0:0] == 0, error.Odd);
        transition accept;
    }
    state member {
        transition select(hdr.lead.result[7:4], hdr.lead.result[2:0]) {
            chosen: accept;
            default: even;
        }
    }
    state skip { packet.advance((bit<32>) hdr.lead.result); transition accept; }
    state spin {
        hdr.lead.failure = hdr.lead.failure + 2;
        transition select(hdr.lead.failure) { 1: accept; default: spin; }
    }
}

control In(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        std.egress_spec = 1;
        if (std.parser_error == error.NoError) { hdr.lead.failure = 0; }
        else if (std.parser_error == error.PacketTooShort) { hdr.lead.failure = 1; }
        else if (std.parser_error == error.NoMatch) { hdr.lead.failure = 2; }
        else if (std.parser_error == error.StackOutOfBounds) { hdr.lead.failure = 3; }
        else if (std.parser_error == error.HeaderTooShort) { hdr.lead.failure = 4; }
        else if (std.parser_error == error.ParserInvalidArgument) { hdr.lead.failure = 5; }
        else if (std.parser_error == error.Odd) { hdr.lead.failure = 6; }

        if (hdr.lead.kind == 0x11) {
            hdr.labels.push_front(1);
            hdr.labels[0] = { 0x7f, 0 };
        } else if (hdr.lead.kind == 0x12) {
            hdr.labels.pop_front(2);
        } else if (hdr.lead.kind == 0x13) {
            hdr.lead.result = (bit<8>) hdr.labels[hdr.lead.result].value;
        } else if (hdr.option.isValid()) {
            hdr.copy = hdr.option;
        } else if (hdr.either.isValid()) {
            hdr.either.long.setValid();
            hdr.either.long.value = 0xabcd;
        }
    }
}

control Out(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {}
}
control Nothing(inout headers_t hdr, inout metadata_t meta) { apply {} }
control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }
V1Switch(Parse(), Nothing(), In(), Out(), Nothing(), Deparse()) main;
