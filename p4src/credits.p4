// Takes an ACK, heartbeat or credit from the next hop, and opens the window by it.

control Credits(in headers_t hdr, inout metadata_t meta) {
    @name(".credits") counter(JOBS, CounterType.packets) credits;
    @name(".outdated") counter(JOBS, CounterType.packets) outdated;
    @name(".timeouts") counter(JOBS, CounterType.packets) timeouts;

    register<bit<8>>(1) last_swept;

    apply {
        index_t job = (index_t) hdr.olaf.job;
        if (hdr.ack.isValid()) {
            epoch_t known = server_epoch(hdr.olaf.job);
            if (known != 0 && is_after(known, hdr.olaf.server_epoch)) {
                outdated.count(job);
                return;
            }
            server_epochs.write(job, hdr.olaf.server_epoch);
            heard_at.write(job, meta.now);
            if (hdr.olaf.kind == Kind.ACK) {
                mean_rewards.write(cluster_index(hdr.olaf.job, hdr.olaf.cluster), hdr.ack.mean_reward);
            }
        }
        meta.is_carrier = true;

        bit<32> sent;
        bit<32> credited;
        last_sent.read(sent, job);
        last_credited.read(credited, job);
        if (hdr.olaf.epoch == meta.self.epoch && !is_after(hdr.olaf.seq, sent)) {
            if (hdr.olaf.seq - credited - 1 < sent - credited) {
                settle(job, hdr.olaf.seq);
                credits.count(job);
            }
            // A credit that comes after its segment was written off still tells the time.
            bit<8> timed;
            bit<32> seq;
            time_t started;
            timed_job.read(timed, 0);
            timed_seq.read(seq, 0);
            timed_at.read(started, 0);
            if (timed == hdr.olaf.job && !is_after(seq, hdr.olaf.seq)) {
                timed_job.write(0, 0);
                follow_round_trip(meta.now - started, meta.limits);
            }
        }

        // Credits are cumulative, so only the loss of a job's last segments can stall the drain.
        // Jobs take turns to be checked, so that a live server frees a dead one's share too.
        bit<8> swept;
        time_t last_departure;
        time_t least;
        last_swept.read(swept, 0);
        swept = swept >= meta.self.jobs ? 1 : swept + 1;
        last_swept.write(0, swept);
        last_sent.read(sent, (index_t) swept);
        last_credited.read(credited, (index_t) swept);
        sent_at.read(last_departure, (index_t) swept);
        least_round_trip.read(least, 0);
        if (sent != credited && meta.now - last_departure >= meta.limits.timeout_us + (least << 1)) {
            settle((index_t) swept, sent);
            timeouts.count((index_t) swept);
        }
    }
}
