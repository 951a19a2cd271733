// The queue's policy: what becomes of a segment when another of its cluster and shard waits.
// To try a policy of your own, edit this file alone.

enum bit<3> Verdict {
    MERGE = 0,
    REPLACE_OBSOLETE = 1,
    DROP_OBSOLETE = 2,
    REPLACE_REWARD = 3,
    DROP_REWARD = 4
}

bool is_plain_gradient(in segment_h segment) {
    return segment.contributors == 1 && segment.cumulative == 0;
}

// How far apart two mean rewards may lie and still merge.
int<64> tolerance(in cluster_t cluster, in bit<32> mean_reward) {
    bit<32> size = mean_reward[31:31] == 1 ? -mean_reward : mean_reward;
    bit<64> share = ((bit<64>) size * (bit<64>) cluster.threshold) >> 16;
    bit<64> floor = (bit<64>) cluster.threshold_floor;
    return (int<64>) (share > floor ? share : floor);
}

Verdict judge(in segment_h arrival, in segment_h waiting, in bool same_worker,
              in cluster_t cluster, in bit<32> mean_reward) {
    // The means are compared multiplied by both counts, which needs no division.
    int<64> arrivals = (int<64>) (bit<64>) arrival.contributors;
    int<64> waiters = (int<64>) (bit<64>) waiting.contributors;
    int<64> lead = (int<64>) arrival.reward_sum * waiters - (int<64>) waiting.reward_sum * arrivals;
    int<64> margin = tolerance(cluster, mean_reward) * arrivals * waiters;

    Verdict verdict = Verdict.MERGE;
    if (same_worker && is_plain_gradient(arrival) && is_plain_gradient(waiting)) {
        verdict = arrival.generated_us >= waiting.generated_us
            ? Verdict.REPLACE_OBSOLETE : Verdict.DROP_OBSOLETE;
    } else if (cluster.filters == 1 && arrival.unrated == 0 && waiting.unrated == 0) {
        if (lead > margin) {
            verdict = Verdict.REPLACE_REWARD;
        } else if (lead < -margin) {
            verdict = Verdict.DROP_REWARD;
        }
    }
    return verdict;
}
