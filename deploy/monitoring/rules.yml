# Every target needs a `run` label, which tells runs apart.
groups:
  - name: olaf-roles
    rules:
      - alert: OlafRoleDown
        expr: up{run!=""} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer. Read its log."

      - alert: OlafRoleStuck
        expr: olaf_alive == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is stuck. Its /healthz says where; restart it."

      - alert: OlafRoleNotReady
        expr: olaf_ready == 0 unless olaf_alive == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} lacks a peer. Its /readyz says which."

  - name: olaf-training
    rules:
      - record: olaf:job_running
        expr: max by (run, olaf_job) (olaf_job_finished) == 0

      - alert: OlafTrainingStalled
        expr: >-
          sum by (run, olaf_job) (rate(olaf_server_segments_total{outcome="applied"}[2m])) == 0
          and olaf:job_running
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "The server of {{ $labels.olaf_job }} applies nothing. Try `olaf doctor`."

      - alert: OlafAgeOfModelHigh
        expr: avg_over_time(olaf_aom_seconds[2m]) > 5 and on (run, olaf_job) olaf:job_running
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "Cluster {{ $labels.cluster }} is starved, or its workers are gone."

      - alert: OlafVersionLagHigh
        expr: olaf_version_lag{statistic="median"} > 256 and on (run, olaf_job) olaf:job_running
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Workers are far behind the server. Look for loss on the way down."

      - alert: OlafLossNotFinite
        expr: count by (run, olaf_job) (olaf_training_loss unless abs(olaf_training_loss) < +Inf)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The loss of {{ $labels.olaf_job }} is NaN or infinite."

      - alert: OlafWeightsDiffer
        expr: delta(olaf_weight_mismatches[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "A worker's weights are not the server's."

      - alert: OlafWorkerShutOut
        expr: olaf_workers_shut_out > 0
        labels: { severity: warning }
        annotations:
          summary: "The server has shut a worker out. Its log says why."

      - alert: OlafCheckpointFailing
        expr: olaf_checkpoint_failing == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The server cannot save its checkpoint. Is its disk full?"

      - alert: OlafSwitchQueueFull
        expr: >-
          sum by (run, olaf_job, switch)
            (rate(olaf_switch_packets_total{counter=~"dropped_(full|quota)"}[2m]))
          / sum by (run, olaf_job, switch) (rate(olaf_switch_packets_total{counter="received"}[2m]))
          > 0.25
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.switch }} has no slot for many segments. Raise queue.capacity."

  - name: olaf-generators
    rules:
      - record: olaf:learner_busy_share:2m
        expr: avg by (run, olaf_job) (avg_over_time(olaf_learner_busy_share[2m]))

      - record: olaf:buffer_full_share:2m
        expr: avg by (run, olaf_job) (avg_over_time(olaf_buffer_full[2m]))

      # The factor by which the number of generators should change. The first case that fits wins.
      - record: olaf:generator_demand
        expr: >-
          (max by (run, olaf_job) (olaf_job_finished) == 1) * 0
          or (olaf:buffer_full_share:2m > 0.5) * 0 + 0.75
          or (olaf:buffer_full_share:2m < 0.1 and olaf:learner_busy_share:2m < 0.85) * 0 + 1.5
          or olaf:buffer_full_share:2m * 0 + 1

      - alert: OlafLearnersStarved
        expr: >-
          olaf:learner_busy_share:2m < 0.5 and olaf:buffer_full_share:2m < 0.1 and olaf:job_running
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Workers mostly wait for trajectories. Add generators."

      - alert: OlafTrajectoriesOld
        expr: >-
          histogram_quantile(0.5,
            sum by (run, olaf_job, le) (rate(olaf_trajectory_age_seconds_bucket[2m]))) > 2.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Trajectories wait long. Lower buffer.ahead, or add workers."

      - alert: OlafBufferDown
        expr: olaf_buffer_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The buffer of {{ $labels.olaf_job }} does not answer."

      - alert: OlafBufferEvicting
        expr: >-
          sum by (run, olaf_job) (rate(olaf_buffer_trajectories_total{outcome!="acknowledged"}[2m]))
          / sum by (run, olaf_job) (rate(olaf_buffer_trajectories_total[2m])) > 0.25
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Many trajectories are evicted before a worker has learnt from them."
