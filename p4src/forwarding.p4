// Traffic that is not addressed to the switch goes on by its IPv4 address, untouched.

control Forwarding(inout headers_t hdr, in metadata_t meta, inout standard_metadata_t std) {
    const bit<16> ARP_REQUEST = 1;
    const bit<16> ARP_REPLY = 2;

    // These count as job 0.
    @name(".forwarded") counter(JOBS, CounterType.packets) forwarded;
    @name(".unroutable") counter(JOBS, CounterType.packets) unroutable;

    ipv4_t destination = 0;

    action forward(port_t port) {
        std.egress_spec = port;
        forwarded.count(0);
    }

    action no_route() {
        unroutable.count(0);
    }

    table routes {
        key = { destination: lpm @name("destination"); }
        actions = { forward; @defaultonly no_route; }
        const default_action = no_route;
        size = 8192;
    }

    action answer_arp() {
        hdr.ethernet.dst = hdr.arp.sender_mac;
        hdr.ethernet.src = meta.interface.mac;
        // Field by field: p4c invalidates a header that is assigned a list of its own fields.
        hdr.arp.operation = ARP_REPLY;
        hdr.arp.target_mac = hdr.arp.sender_mac;
        hdr.arp.target_ip = hdr.arp.sender_ip;
        hdr.arp.sender_mac = meta.interface.mac;
        hdr.arp.sender_ip = meta.interface.ip;
        std.egress_spec = std.ingress_port;
    }

    apply {
        if (hdr.arp.isValid() && hdr.arp.operation == ARP_REQUEST
                && hdr.arp.target_ip == meta.interface.ip && meta.interface.ip != 0) {
            answer_arp();
        } else if (hdr.arp.isValid() || hdr.ipv4.isValid()) {
            destination = hdr.arp.isValid() ? hdr.arp.target_ip : hdr.ipv4.dst;
            routes.apply();
        } else {
            no_route();
        }
    }
}
