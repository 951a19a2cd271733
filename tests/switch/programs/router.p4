// Sends each frame where a table says for the port that it came in on, and can readdress UDP.
#include <core.p4>
#include <v1model.p4>

header ethernet_h { bit<96> macs; bit<16> ether_type; }
header ipv4_h {
    bit<16> version_to_tos;
    bit<16> length;
    bit<32> id_to_fragment;
    bit<8>  ttl;
    bit<8>  protocol;
    bit<16> checksum;
    bit<32> src;
    bit<32> dst;
}
header udp_h { bit<16> src_port; bit<16> dst_port; bit<16> length; bit<16> checksum; }
struct headers_t { ethernet_h ethernet; ipv4_h ipv4; udp_h udp; }
struct metadata_t { bool is_readdressed; }

#define IPV4_FIELDS { hdr.ipv4.version_to_tos, hdr.ipv4.length, hdr.ipv4.id_to_fragment, \
    hdr.ipv4.ttl, hdr.ipv4.protocol, hdr.ipv4.src, hdr.ipv4.dst }

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta,
             inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.ether_type) { 0x0800: ipv4; default: accept; }
    }
    state ipv4 {
        packet.extract(hdr.ipv4);
        transition select(hdr.ipv4.protocol) { 17: udp; default: accept; }
    }
    state udp { packet.extract(hdr.udp); transition accept; }
}

control Verify(inout headers_t hdr, inout metadata_t meta) {
    apply {
        verify_checksum(hdr.ipv4.isValid(), IPV4_FIELDS, hdr.ipv4.checksum, HashAlgorithm.csum16);
    }
}

control In(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    action drop() { mark_to_drop(std); }
    action forward(bit<9> port) { std.egress_spec = port; }
    action multicast(bit<16> group) { std.mcast_grp = group; }
    action readdress(bit<9> port, bit<32> ip, bit<16> udp_port) {
        std.egress_spec = port;
        hdr.ipv4.dst = ip;
        hdr.udp.dst_port = udp_port;
        meta.is_readdressed = true;
    }
    table routes {
        key = { std.ingress_port: exact; }
        actions = { drop; forward; multicast; readdress; }
        default_action = drop();
    }
    apply {
        if (std.checksum_error == 1) { drop(); } else { routes.apply(); }
    }
}

control Out(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {}
}

control Update(inout headers_t hdr, inout metadata_t meta) {
    apply {
        update_checksum(meta.is_readdressed, IPV4_FIELDS, hdr.ipv4.checksum, HashAlgorithm.csum16);
        update_checksum_with_payload(
            meta.is_readdressed,
            { hdr.ipv4.src, hdr.ipv4.dst, 8w0, hdr.ipv4.protocol, hdr.udp.length,
              hdr.udp.src_port, hdr.udp.dst_port, hdr.udp.length },
            hdr.udp.checksum, HashAlgorithm.csum16);
    }
}

control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }
V1Switch(Parse(), Verify(), In(), Out(), Update(), Deparse()) main;
