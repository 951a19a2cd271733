// Lets each segment in once, by a window over its sender's last 64 sequence numbers.

control Replay(in headers_t hdr, inout metadata_t meta) {
    const bit<32> WINDOW = 64;

    @name(".dropped_duplicate") counter(JOBS, CounterType.packets) dropped_duplicate;

    register<epoch_t>(NEIGHBOURS) epochs;
    register<bit<32>>(NEIGHBOURS) newest_seqs;
    register<bit<64>>(NEIGHBOURS) seen_bits;  // Bit n: the segment n before the newest came.

    apply {
        index_t sender = (index_t) neighbour_id(hdr.olaf.job, meta.member);
        epoch_t epoch;
        bit<32> newest;
        bit<64> seen;
        epochs.read(epoch, sender);
        newest_seqs.read(newest, sender);
        seen_bits.read(seen, sender);

        if (epoch == 0 || is_after(hdr.olaf.epoch, epoch)) {
            epoch = hdr.olaf.epoch;
            newest = hdr.olaf.seq;
            seen = 0;
        } else if (hdr.olaf.epoch == epoch && is_after(hdr.olaf.seq, newest)) {
            bit<32> ahead = hdr.olaf.seq - newest;
            newest = hdr.olaf.seq;
            seen = ahead < WINDOW ? seen << (bit<8>) ahead : 0;
        }

        bit<32> behind = newest - hdr.olaf.seq;
        bit<64> own_bit = 64w1 << behind[5:0];
        if (hdr.olaf.epoch != epoch || behind >= WINDOW || seen & own_bit != 0) {
            dropped_duplicate.count((index_t) hdr.olaf.job);
            meta.duty = Duty.NONE;
        } else {
            epochs.write(sender, epoch);
            newest_seqs.write(sender, newest);
            seen_bits.write(sender, seen | own_bit);
            meta.credit = newest;
            meta.is_carrier = true;
        }
    }
}
