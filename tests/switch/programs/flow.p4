// Each packet says which path it is to take, and comes out with what the switch told it.
#include <core.p4>
#include <v1model.p4>

enum bit<8> Op {
    FORWARD = 0, MULTICAST = 1, INGRESS_CLONE = 2, EGRESS_CLONE = 3, RESUBMIT = 4,
    RECIRCULATE = 5, LOOP = 6, TRUNCATE = 7, EXIT = 8, EGRESS_DROP = 9, FOR_EVER = 10, ASSERT = 11
}
const bit<9> LOOP_PORT = 7;

header order_h {
    Op      op;
    bit<16> port;
    bit<16> argument;
    bit<8>  laps;      // Further passes to make.
    bit<8>  growing;   // Whether each pass adds a filler.
    bit<8>  ingresses;
    bit<8>  egresses;
    bit<8>  instance_type;
    bit<16> rid;
    bit<8>  kept;
    bit<8>  lost;
    bit<16> ingress_port;
    bit<16> length;
    bit<64> timestamp;
}
header filler_h { bit<2048> bits; }
struct headers_t { order_h order; filler_h filler; }
struct metadata_t { @field_list(1) bit<8> kept; bit<8> lost; }

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t std) {
    state start { packet.extract(hdr.order); transition accept; }
}

control In(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        hdr.order.ingresses = hdr.order.ingresses + 1;
        hdr.order.timestamp = (bit<64>) std.ingress_global_timestamp;
        hdr.order.ingress_port = (bit<16>) std.ingress_port;
        meta.kept = meta.kept + 1;
        meta.lost = meta.lost + 1;
        std.egress_spec = (bit<9>) hdr.order.port;
        if (hdr.order.op == Op.MULTICAST) {
            std.mcast_grp = hdr.order.argument;
        } else if (hdr.order.op == Op.INGRESS_CLONE) {
            clone_preserving_field_list(CloneType.I2E, (bit<32>) hdr.order.argument, 1);
        } else if (hdr.order.op == Op.RESUBMIT && std.instance_type == 0) {
            resubmit_preserving_field_list(1);
        } else if (hdr.order.op == Op.LOOP && hdr.order.laps > 0) {
            std.egress_spec = LOOP_PORT;
        } else if (hdr.order.op == Op.TRUNCATE) {
            truncate((bit<32>) hdr.order.argument);
        } else if (hdr.order.op == Op.EXIT) {
            exit;
        }
        assert(hdr.order.op != Op.ASSERT);
        if (hdr.order.laps > 0 && hdr.order.growing == 1) {
            hdr.filler.setValid();
        }
        hdr.order.argument = hdr.order.op == Op.EGRESS_CLONE ? hdr.order.argument : 0;
    }
}

control Out(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        hdr.order.egresses = hdr.order.egresses + 1;
        hdr.order.instance_type = (bit<8>) std.instance_type;
        hdr.order.rid = std.egress_rid;
        hdr.order.kept = meta.kept;
        hdr.order.lost = meta.lost;
        hdr.order.length = (bit<16>) std.packet_length;
        if (hdr.order.op == Op.EGRESS_CLONE && std.instance_type == 0) {
            clone_preserving_field_list(CloneType.E2E, (bit<32>) hdr.order.argument, 1);
        } else if (hdr.order.op == Op.EGRESS_DROP) {
            mark_to_drop(std);
        } else if (hdr.order.op == Op.FOR_EVER
                || (hdr.order.op == Op.RECIRCULATE && hdr.order.laps > 0)) {
            recirculate_preserving_field_list(1);
        }
        hdr.order.laps = hdr.order.laps |-| 1;
    }
}

control Nothing(inout headers_t hdr, inout metadata_t meta) { apply {} }
control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }
V1Switch(Parse(), Nothing(), In(), Out(), Nothing(), Deparse()) main;
