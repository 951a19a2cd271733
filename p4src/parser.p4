// Bytes to headers and back. Whatever is extracted is emitted again, so traffic that only
// looks like OLAF's leaves as it came.

parser OlafParser(packet_in packet, out headers_t hdr, inout metadata_t meta,
                  inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.ether_type) {
            0x0800: ipv4;
            0x0806: arp;
            default: accept;
        }
    }

    state arp { packet.extract(hdr.arp); transition accept; }

    // Options would shift the offsets, and a fragment is not a whole message.
    state ipv4 {
        packet.extract(hdr.ipv4);
        transition select(hdr.ipv4.version_ihl, hdr.ipv4.fragment, hdr.ipv4.protocol) {
            (0x45, 0, 17): udp;
            default: accept;
        }
    }

    state udp {
        packet.extract(hdr.udp);
        transition select(packet.lookahead<bit<8>>()) {
            FORMAT: olaf;
            default: accept;
        }
    }

    state olaf {
        packet.extract(hdr.olaf);
        transition select(hdr.olaf.kind) {
            Kind.SEGMENT: segment;
            Kind.ACK: ack;
            Kind.HEARTBEAT: ack;
            Kind.CARRIER: words;
            Kind.JOIN: origin;
            Kind.PROBE: origin;
            Kind.WELCOME: origin;
            Kind.ECHO: origin;
            default: accept;
        }
    }

    state segment { packet.extract(hdr.segment); transition words; }
    state ack { packet.extract(hdr.ack); transition words; }
    state origin { packet.extract(hdr.origin); transition accept; }

    state words {
        transition select(hdr.olaf.words) {
            5: word5;
            4: word4;
            3: word3;
            2: word2;
            1: word1;
            default: accept;
        }
    }

    state word5 { packet.extract(hdr.word5); transition word4; }
    state word4 { packet.extract(hdr.word4); transition word3; }
    state word3 { packet.extract(hdr.word3); transition word2; }
    state word2 { packet.extract(hdr.word2); transition word1; }
    state word1 { packet.extract(hdr.word1); transition accept; }
}

control OlafDeparser(packet_out packet, in headers_t hdr) {
    apply { packet.emit(hdr); }
}

#define IPV4_CHECKSUM_FIELDS { \
    hdr.ipv4.version_ihl, hdr.ipv4.tos, hdr.ipv4.length, hdr.ipv4.id, hdr.ipv4.flags, \
    hdr.ipv4.fragment, hdr.ipv4.ttl, hdr.ipv4.protocol, hdr.ipv4.src, hdr.ipv4.dst }

control VerifyIpv4(inout headers_t hdr, inout metadata_t meta) {
    apply {
        verify_checksum(hdr.udp.isValid(), IPV4_CHECKSUM_FIELDS, hdr.ipv4.checksum,
                        HashAlgorithm.csum16);
    }
}

control UpdateIpv4(inout headers_t hdr, inout metadata_t meta) {
    apply {
        update_checksum(meta.is_ours || hdr.peek.isValid(), IPV4_CHECKSUM_FIELDS, hdr.ipv4.checksum,
                        HashAlgorithm.csum16);
    }
}
