# For `promtool test rules`. Each alert fires for the run `ill`, and not for `well` or `done`.
rule_files: [../../deploy/monitoring/rules.yml]
evaluation_interval: 30s

tests:
  - interval: 30s
    input_series:
      - { series: 'up{run="ill",instance="w1"}', values: 0x40 }
      - { series: 'up{run="well",instance="w1"}', values: 1x28 0x12 }
      - { series: 'up{instance="other"}', values: 0x40 }
    alert_rule_test:
      - alertname: OlafRoleDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, run: ill, instance: w1 }
            exp_annotations:
              summary: "w1 does not answer. Read its log."

  - interval: 30s
    input_series:
      - { series: 'olaf_alive{run="ill",instance="w1"}', values: 0x40 }
      - { series: 'olaf_alive{run="well",instance="w1"}', values: 1x40 }
    alert_rule_test:
      - alertname: OlafRoleStuck
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, run: ill, instance: w1 }
            exp_annotations:
              summary: "w1 is stuck. Its /healthz says where; restart it."

  - interval: 30s
    input_series:
      - { series: 'olaf_ready{run="ill",instance="w1"}', values: 0x40 }
      - { series: 'olaf_ready{run="well",instance="w1"}', values: 1x40 }
      - { series: 'olaf_ready{run="stuck",instance="w1"}', values: 0x40 }
      - { series: 'olaf_alive{run="stuck",instance="w1"}', values: 0x40 }
    alert_rule_test:
      - alertname: OlafRoleNotReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, run: ill, instance: w1 }
            exp_annotations:
              summary: "w1 lacks a peer. Its /readyz says which."

  - interval: 30s
    input_series:
      - { series: 'olaf_server_segments_total{run="ill",olaf_job="j",outcome="applied"}', values: 9x40 }
      - { series: 'olaf_server_segments_total{run="well",olaf_job="j",outcome="applied"}', values: 0+9x40 }
      - { series: 'olaf_server_segments_total{run="done",olaf_job="j",outcome="applied"}', values: 9x40 }
      - { series: 'olaf_job_finished{run="ill",olaf_job="j"}', values: 0x40 }
      - { series: 'olaf_job_finished{run="well",olaf_job="j"}', values: 0x40 }
      - { series: 'olaf_job_finished{run="done",olaf_job="j"}', values: 1x40 }
    alert_rule_test:
      - alertname: OlafTrainingStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, run: ill, olaf_job: j }
            exp_annotations:
              summary: "The server of j applies nothing. Try `olaf doctor`."

  - interval: 30s
    input_series:
      - { series: 'olaf_aom_seconds{run="ill",olaf_job="j",cluster="2"}', values: 9x40 }
      - { series: 'olaf_aom_seconds{run="well",olaf_job="j",cluster="2"}', values: 1x40 }
      - { series: 'olaf_aom_seconds{run="done",olaf_job="j",cluster="2"}', values: 9x40 }
      - { series: 'olaf_job_finished{run="ill",olaf_job="j"}', values: 0x40 }
      - { series: 'olaf_job_finished{run="well",olaf_job="j"}', values: 0x40 }
      - { series: 'olaf_job_finished{run="done",olaf_job="j"}', values: 1x40 }
    alert_rule_test:
      - alertname: OlafAgeOfModelHigh
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, run: ill, olaf_job: j, cluster: "2" }
            exp_annotations:
              summary: "Cluster 2 is starved, or its workers are gone."

  - interval: 30s
    input_series:
      - { series: 'olaf_version_lag{run="ill",olaf_job="j",statistic="median"}', values: 300x40 }
      - { series: 'olaf_version_lag{run="well",olaf_job="j",statistic="median"}', values: 3x40 }
      - { series: 'olaf_version_lag{run="done",olaf_job="j",statistic="median"}', values: 300x40 }
      - { series: 'olaf_job_finished{run="ill",olaf_job="j"}', values: 0x40 }
      - { series: 'olaf_job_finished{run="well",olaf_job="j"}', values: 0x40 }
      - { series: 'olaf_job_finished{run="done",olaf_job="j"}', values: 1x40 }
    alert_rule_test:
      - alertname: OlafVersionLagHigh
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, run: ill, olaf_job: j, statistic: median }
            exp_annotations:
              summary: "Workers are far behind the server. Look for loss on the way down."

  - interval: 4m
    input_series:
      - { series: 'olaf_training_loss{run="ill",olaf_job="j"}', values: NaN NaN NaN NaN NaN }
      - { series: 'olaf_training_loss{run="well",olaf_job="j"}', values: -3x40 }
    alert_rule_test:
      - alertname: OlafLossNotFinite
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, run: ill, olaf_job: j }
            exp_annotations:
              summary: "The loss of j is NaN or infinite."

  - interval: 30s
    input_series:
      - { series: 'olaf_weight_mismatches{run="ill",olaf_job="j"}', values: 0x20 1x20 }
      - { series: 'olaf_weight_mismatches{run="well",olaf_job="j"}', values: 1x40 }
    alert_rule_test:
      - alertname: OlafWeightsDiffer
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, run: ill, olaf_job: j }
            exp_annotations:
              summary: "A worker's weights are not the server's."

  - interval: 30s
    input_series:
      - { series: 'olaf_workers_shut_out{run="ill",olaf_job="j"}', values: 1x40 }
      - { series: 'olaf_workers_shut_out{run="well",olaf_job="j"}', values: 0x40 }
    alert_rule_test:
      - alertname: OlafWorkerShutOut
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, run: ill, olaf_job: j }
            exp_annotations:
              summary: "The server has shut a worker out. Its log says why."

  - interval: 30s
    input_series:
      - { series: 'olaf_checkpoint_failing{run="ill",olaf_job="j"}', values: 1x40 }
      - { series: 'olaf_checkpoint_failing{run="well",olaf_job="j"}', values: 0x40 }
    alert_rule_test:
      - alertname: OlafCheckpointFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, run: ill, olaf_job: j }
            exp_annotations:
              summary: "The server cannot save its checkpoint. Is its disk full?"

  - interval: 30s
    input_series:
      - { series: 'olaf_switch_packets_total{run="ill",olaf_job="j",switch="s1",counter="received"}', values: 0+9x40 }
      - { series: 'olaf_switch_packets_total{run="well",olaf_job="j",switch="s1",counter="received"}', values: 0+9x40 }
      - { series: 'olaf_switch_packets_total{run="ill",olaf_job="j",switch="s1",counter="dropped_full"}', values: 0+5x40 }
      - { series: 'olaf_switch_packets_total{run="well",olaf_job="j",switch="s1",counter="dropped_full"}', values: 0+1x40 }
      - { series: 'olaf_switch_packets_total{run="well",olaf_job="j",switch="s1",counter="dropped_reward"}', values: 0+5x40 }
    alert_rule_test:
      - alertname: OlafSwitchQueueFull
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, run: ill, olaf_job: j, switch: s1 }
            exp_annotations:
              summary: "s1 has no slot for many segments. Raise queue.capacity."

  - interval: 30s
    input_series:
      - { series: 'olaf_learner_busy_share{run="ill",olaf_job="j"}', values: 0.2x40 }
      - { series: 'olaf_learner_busy_share{run="well",olaf_job="j"}', values: 0.9x40 }
      - { series: 'olaf_learner_busy_share{run="done",olaf_job="j"}', values: 0x40 }
      - { series: 'olaf_buffer_full{run="ill",olaf_job="j"}', values: 0x40 }
      - { series: 'olaf_buffer_full{run="well",olaf_job="j"}', values: 0x40 }
      - { series: 'olaf_buffer_full{run="done",olaf_job="j"}', values: 0x40 }
      - { series: 'olaf_job_finished{run="ill",olaf_job="j"}', values: 0x40 }
      - { series: 'olaf_job_finished{run="well",olaf_job="j"}', values: 0x40 }
      - { series: 'olaf_job_finished{run="done",olaf_job="j"}', values: 1x40 }
    alert_rule_test:
      - alertname: OlafLearnersStarved
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, run: ill, olaf_job: j }
            exp_annotations:
              summary: "Workers mostly wait for trajectories. Add generators."

  - interval: 30s
    input_series:
      - { series: 'olaf_trajectory_age_seconds_bucket{run="ill",olaf_job="j",le="2.5"}', values: 0x40 }
      - { series: 'olaf_trajectory_age_seconds_bucket{run="well",olaf_job="j",le="2.5"}', values: 0+9x40 }
      - { series: 'olaf_trajectory_age_seconds_bucket{run="ill",olaf_job="j",le="10"}', values: 0+9x40 }
      - { series: 'olaf_trajectory_age_seconds_bucket{run="well",olaf_job="j",le="10"}', values: 0+9x40 }
      - { series: 'olaf_trajectory_age_seconds_bucket{run="ill",olaf_job="j",le="+Inf"}', values: 0+9x40 }
      - { series: 'olaf_trajectory_age_seconds_bucket{run="well",olaf_job="j",le="+Inf"}', values: 0+9x40 }
    alert_rule_test:
      - alertname: OlafTrajectoriesOld
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, run: ill, olaf_job: j }
            exp_annotations:
              summary: "Trajectories wait long. Lower buffer.ahead, or add workers."

  - interval: 30s
    input_series:
      - { series: 'olaf_buffer_up{run="ill",olaf_job="j"}', values: 0x40 }
      - { series: 'olaf_buffer_up{run="well",olaf_job="j"}', values: 1x40 }
    alert_rule_test:
      - alertname: OlafBufferDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, run: ill, olaf_job: j }
            exp_annotations:
              summary: "The buffer of j does not answer."

  - interval: 30s
    input_series:
      - { series: 'olaf_buffer_trajectories_total{run="ill",olaf_job="j",outcome="acknowledged"}', values: 0+9x40 }
      - { series: 'olaf_buffer_trajectories_total{run="well",olaf_job="j",outcome="acknowledged"}', values: 0+9x40 }
      - { series: 'olaf_buffer_trajectories_total{run="ill",olaf_job="j",outcome="lagged"}', values: 0+9x40 }
      - { series: 'olaf_buffer_trajectories_total{run="well",olaf_job="j",outcome="lagged"}', values: 0+1x40 }
    alert_rule_test:
      - alertname: OlafBufferEvicting
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, run: ill, olaf_job: j }
            exp_annotations:
              summary: "Many trajectories are evicted before a worker has learnt from them."

  - interval: 30s
    input_series:
      - { series: 'olaf_buffer_full{run="starved",olaf_job="j"}', values: 0x9 }
      - { series: 'olaf_buffer_full{run="flooded",olaf_job="j"}', values: 1x9 }
      - { series: 'olaf_buffer_full{run="well",olaf_job="j"}', values: 0x9 }
      - { series: 'olaf_buffer_full{run="done",olaf_job="j"}', values: 0x9 }
      - { series: 'olaf_learner_busy_share{run="starved",olaf_job="j"}', values: 0.3x9 }
      - { series: 'olaf_learner_busy_share{run="flooded",olaf_job="j"}', values: 0.95x9 }
      - { series: 'olaf_learner_busy_share{run="well",olaf_job="j"}', values: 0.9x9 }
      - { series: 'olaf_learner_busy_share{run="done",olaf_job="j"}', values: 0x9 }
      - { series: 'olaf_job_finished{run="done",olaf_job="j"}', values: 1x9 }
      - { series: 'olaf_job_finished{run="well",olaf_job="j"}', values: 0x9 }
    promql_expr_test:
      - expr: max by (run) (olaf:generator_demand)
        eval_time: 4m
        exp_samples:
          - { labels: '{run="starved"}', value: 1.5 }
          - { labels: '{run="flooded"}', value: 0.75 }
          - { labels: '{run="well"}', value: 1 }
          - { labels: '{run="done"}', value: 0 }
