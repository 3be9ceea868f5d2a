# promtool test rules deploy/prometheus/alerts_test.yml
# Each case has two coordinators, a and b, and expects one alert.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a failure is new for one run, and then old
    interval: 1m
    external_labels: &external {gradgate_pages: "https://gradgate.example"}
    input_series:
      - series: gradgate_schedule_failures{job="gradgate", instance="a", schedule="nightly", subject="my cases.py::a&b", dtype="float32", device="cuda", age="new"}
        values: &first _ 2x8 stale
      - series: gradgate_schedule_failures{job="gradgate", instance="b", schedule="nightly", subject="my cases.py::a&b", dtype="float32", device="cuda", age="new"}
        values: *first
      - series: gradgate_schedule_failures{job="gradgate", instance="a", schedule="nightly", subject="my cases.py::a&b", dtype="float32", device="cuda", age="old"}
        values: &second _x10 2x9 stale
      - series: gradgate_schedule_failures{job="gradgate", instance="b", schedule="nightly", subject="my cases.py::a&b", dtype="float32", device="cuda", age="old"}
        values: *second
    alert_rule_test:
      - {eval_time: 0m, alertname: GradgateNewFailure}
      - eval_time: 5m
        alertname: GradgateNewFailure
        exp_alerts:
          - exp_labels: {job: gradgate, severity: critical, schedule: nightly, subject: "my cases.py::a&b", dtype: float32, device: cuda}
            exp_annotations:
              summary: my cases.py::a&b is newly wrong in float32 on cuda
              description: "Cases that failed or crashed in the last run of nightly, and not in the one before: 2."
              page: https://gradgate.example/schedules/nightly?subject=my+cases.py%3A%3Aa%26b
      - {eval_time: 5m, alertname: GradgateStillFailing}
      - {eval_time: 15m, alertname: GradgateNewFailure}
      - eval_time: 15m
        alertname: GradgateStillFailing
        exp_alerts:
          - exp_labels: {job: gradgate, severity: warning, schedule: nightly}
            exp_annotations:
              summary: Earlier failures of nightly are not mended
              description: "Cases that failed or crashed in both of its last two runs: 2."
              page: https://gradgate.example/schedules/nightly
      - {eval_time: 21m, alertname: GradgateStillFailing}

  - name: a slowdown lasts until it is accepted, and its worst phase speaks for it
    interval: 1m
    external_labels: *external
    input_series:
      - series: gradgate_slowdown_ratio{job="gradgate", instance="a", schedule="nightly", subject="nn.LSTM", dtype="float32", device="cpu", phase="forward"}
        values: 1.25x9 stale
      - series: gradgate_slowdown_ratio{job="gradgate", instance="b", schedule="nightly", subject="nn.LSTM", dtype="float32", device="cpu", phase="backward"}
        values: 1.1x9 stale
    alert_rule_test:
      - eval_time: 5m
        alertname: GradgateSlowdown
        exp_alerts:
          - exp_labels: {job: gradgate, severity: warning, schedule: nightly, subject: nn.LSTM, dtype: float32, device: cpu}
            exp_annotations:
              summary: nn.LSTM is slower in float32 on cpu
              description: It takes 1.25 times as long as in its baseline, and a rerun agrees. Mend it, or use `gradgate accept` or `gradgate mute`.
              page: https://gradgate.example/history?schedule=nightly&subject=nn.LSTM
      - {eval_time: 11m, alertname: GradgateSlowdown}

  - name: a sweep that is due at 10m fires at 60m, and is refused
    interval: 1m
    external_labels: *external
    input_series:
      - series: gradgate_schedule_next_timestamp_seconds{job="gradgate", instance="a", schedule="nightly"}
        values: &due 600x59 87000x10
      - series: gradgate_schedule_next_timestamp_seconds{job="gradgate", instance="b", schedule="nightly"}
        values: *due
      - series: gradgate_schedule_outcome{job="gradgate", instance="a", schedule="nightly", outcome="refused"}
        values: 0x59 1x10
      - series: gradgate_schedule_outcome{job="gradgate", instance="a", schedule="nightly", outcome="ok"}
        values: 1x59 0x10
    alert_rule_test:
      - {eval_time: 39m, alertname: GradgateSweepMissed}
      - eval_time: 50m
        alertname: GradgateSweepMissed
        exp_alerts:
          - exp_labels: {job: gradgate, severity: critical, schedule: nightly}
            exp_annotations:
              summary: nightly has not started
              description: It was due 40m 0s ago. A schedule waits for its last run to end.
              page: https://gradgate.example/schedules/nightly
      - {eval_time: 50m, alertname: GradgateSweepUnanswered}
      - {eval_time: 65m, alertname: GradgateSweepMissed}
      - eval_time: 65m
        alertname: GradgateSweepUnanswered
        exp_alerts:
          - exp_labels: {job: gradgate, severity: warning, schedule: nightly, outcome: refused}
            exp_annotations:
              summary: The last run of nightly ended as refused
              description: It was refused or cancelled, or some of its cases could not be judged.
              page: https://gradgate.example/schedules/nightly

  - name: cpu has workers that take nothing, and cuda loses its last one at 5m
    interval: 1m
    external_labels: *external
    input_series:
      - {series: 'gradgate_queue_wait_seconds{job="gradgate", instance="a", device="cpu"}', values: 0+60x90}
      - {series: 'gradgate_queue_wait_seconds{job="gradgate", instance="b", device="cpu"}', values: 0+60x90}
      - {series: 'gradgate_queue_wait_seconds{job="gradgate", instance="a", device="cuda"}', values: 0+60x90}
      - {series: 'gradgate_workers{job="gradgate", instance="a", device="cpu"}', values: 2x90}
      - {series: 'gradgate_workers{job="gradgate", instance="a", device="cuda"}', values: 1x4 0x85}
      - {series: 'gradgate_workers{job="gradgate", instance="b", device="cuda"}', values: 1x4 0x85}
      - {series: 'gradgate_jobs{job="gradgate", instance="a", device="cpu", state="queued"}', values: 3x90}
      - {series: 'gradgate_jobs{job="gradgate", instance="a", device="cuda", state="queued"}', values: 7x90}
      - {series: 'gradgate_jobs{job="gradgate", instance="b", device="cuda", state="queued"}', values: 7x90}
    alert_rule_test:
      - {eval_time: 59m, alertname: GradgateQueueStuck}
      - eval_time: 70m
        alertname: GradgateQueueStuck
        exp_alerts:
          - exp_labels: {job: gradgate, severity: warning, device: cpu}
            exp_annotations:
              summary: A run is not getting its turn on cpu
              description: No worker has taken one of its jobs for 1h 10m 0s. They are all busy, or none has the labels that it needs.
              page: https://gradgate.example/
      - {eval_time: 14m, alertname: GradgateNoWorker}
      - eval_time: 16m
        alertname: GradgateNoWorker
        exp_alerts:
          - exp_labels: {job: gradgate, severity: critical, device: cuda}
            exp_annotations:
              summary: No worker offers cuda
              description: "Jobs that wait for one: 7."
              page: https://gradgate.example/workers
      - {eval_time: 34m, alertname: GradgateDeviceGone}
      - eval_time: 36m
        alertname: GradgateDeviceGone
        exp_alerts:
          - exp_labels: {job: gradgate, severity: warning, device: cuda}
            exp_annotations:
              summary: The last worker with cuda has gone
              description: Runs that name no device now leave it out.
              page: https://gradgate.example/workers

  - name: a fleet that never had a GPU is not missing one
    interval: 1m
    input_series:
      - {series: 'gradgate_workers{job="gradgate", instance="a", device="cuda"}', values: 0x60}
      - {series: 'gradgate_jobs{job="gradgate", instance="a", device="cuda", state="queued"}', values: 0x60}
    alert_rule_test:
      - {eval_time: 60m, alertname: GradgateNoWorker}
      - {eval_time: 60m, alertname: GradgateDeviceGone}

  - name: a is down all along; b loses its store at 20m, and is down from 40m
    interval: 1m
    input_series:
      - {series: 'up{job="gradgate", instance="a"}', values: 0x60}
      - {series: 'up{job="gradgate", instance="b"}', values: 1x39 0x20}
      - {series: 'gradgate_store_up{job="gradgate", instance="b"}', values: 1x19 0x19 stale}
    alert_rule_test:
      - {eval_time: 19m, alertname: GradgateDown}
      - eval_time: 30m
        alertname: GradgateDown
        exp_alerts: &down
          - exp_labels: {job: gradgate, severity: critical}
            exp_annotations:
              summary: No coordinator of gradgate answers from its store
              description: No schedule fires until one does.
      - {eval_time: 55m, alertname: GradgateDown, exp_alerts: *down}
