// What the switch has heard from each job's server, and whether that is recent enough.

register<epoch_t>(JOBS) server_epochs;
register<time_t>(JOBS) heard_at;
register<bit<32>>(CLUSTERS) mean_rewards;

epoch_t server_epoch(in bit<8> job) {
    epoch_t epoch;
    server_epochs.read(epoch, (index_t) job);
    return epoch;
}

bool is_silent(in bit<8> job, in metadata_t meta) {
    time_t heard;
    heard_at.read(heard, (index_t) job);
    return server_epoch(job) == 0 || meta.now - heard > meta.limits.silence_us;
}
