// Shows the controller the queue's pointers, and the segment at position `seq` in line.

control Peek(inout headers_t hdr, in metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (!hdr.olaf.isValid() || hdr.olaf.kind != Kind.PEEK) {
            return;
        }
        hdr.peek.setValid();
        read_ptr.read(hdr.peek.read_ptr, 0);
        append_out_addr.read(hdr.peek.append_out_addr, 0);
        write_ptr.read(hdr.peek.write_ptr, 0);
        append_available_addr.read(hdr.peek.append_available_addr, 0);
        in_flight.read(hdr.peek.in_flight, 0);
        hdr.peek.window = window_size(meta.limits);
        if (hdr.olaf.seq < queue_length()) {
            index_t slot = slot_at(hdr.olaf.seq);
            LoadOwner.apply(slot, hdr.olaf);
            LoadSegment.apply(slot, hdr.segment);
        }
        hdr.udp.length = UDP_BYTES + OLAF_BYTES + PEEK_BYTES + (hdr.segment.isValid() ? SEGMENT_BYTES : 0);
        hdr.ipv4.length = IPV4_BYTES + hdr.udp.length;
        hdr.udp.checksum = 0;
        std.egress_spec = CPU_PORT;
    }
}
