# Every coordinator of a fleet exports the same values, so each rule first takes their maximum.
groups:
  - name: gradgate-results
    rules:
      - alert: GradgateNewFailure
        expr: max by (job, schedule, subject, dtype, device) (gradgate_schedule_failures{age="new"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.subject }} is newly wrong in {{ $labels.dtype }} on {{ $labels.device }}"
          description: "Cases that failed or crashed in the last run of {{ $labels.schedule }}, and not in the one before: {{ $value }}."
          page: "{{ $externalLabels.gradgate_pages }}/schedules/{{ $labels.schedule }}?subject={{ $labels.subject | urlquery }}"

      - alert: GradgateStillFailing
        expr: sum by (job, schedule) (max by (job, schedule, subject, dtype, device) (gradgate_schedule_failures{age="old"})) > 0
        labels: {severity: warning}
        annotations:
          summary: "Earlier failures of {{ $labels.schedule }} are not mended"
          description: "Cases that failed or crashed in both of its last two runs: {{ $value }}."
          page: &schedule "{{ $externalLabels.gradgate_pages }}/schedules/{{ $labels.schedule }}"

      - alert: GradgateSlowdown
        expr: max by (job, schedule, subject, dtype, device) (gradgate_slowdown_ratio) > 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }} is slower in {{ $labels.dtype }} on {{ $labels.device }}"
          description: 'It takes {{ $value | printf "%.2f" }} times as long as in its baseline, and a rerun agrees. Mend it, or use `gradgate accept` or `gradgate mute`.'
          page: "{{ $externalLabels.gradgate_pages }}/history?schedule={{ $labels.schedule }}&subject={{ $labels.subject | urlquery }}"

  - name: gradgate-schedules
    rules:
      - alert: GradgateSweepMissed
        # A firing moves the time on. Its `git fetch` may take ten minutes.
        expr: time() - max by (job, schedule) (gradgate_schedule_next_timestamp_seconds) > 30 * 60
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.schedule }} has not started"
          description: "It was due {{ $value | humanizeDuration }} ago. A schedule waits for its last run to end."
          page: *schedule

      - alert: GradgateSweepUnanswered
        expr: max by (job, schedule, outcome) (gradgate_schedule_outcome{outcome=~"refused|no_answer"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "The last run of {{ $labels.schedule }} ended as {{ $labels.outcome }}"
          description: "It was refused or cancelled, or some of its cases could not be judged."
          page: *schedule

  - name: gradgate-fleet
    rules:
      - alert: GradgateQueueStuck
        # Where there is no worker at all, GradgateNoWorker says more.
        expr: |
          max by (job, device) (gradgate_queue_wait_seconds) > 3600
          and max by (job, device) (gradgate_workers) > 0
        labels: {severity: warning}
        annotations:
          summary: "A run is not getting its turn on {{ $labels.device }}"
          description: "No worker has taken one of its jobs for {{ $value | humanizeDuration }}. They are all busy, or none has the labels that it needs."
          page: "{{ $externalLabels.gradgate_pages }}/"

      - alert: GradgateNoWorker
        expr: |
          max by (job, device) (gradgate_jobs{state="queued"}) > 0
          and max by (job, device) (gradgate_workers) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No worker offers {{ $labels.device }}"
          description: "Jobs that wait for one: {{ $value }}."
          page: &workers "{{ $externalLabels.gradgate_pages }}/workers"

      - alert: GradgateDeviceGone
        # Nothing queues for it: a run that names no device takes those that are on offer.
        expr: |
          max by (job, device) (gradgate_workers) == 0
          and max by (job, device) (max_over_time(gradgate_workers[1d])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The last worker with {{ $labels.device }} has gone"
          description: "Runs that name no device now leave it out."
          page: *workers

      - alert: GradgateDown
        # While this holds, no other rule has anything to go by.
        expr: max by (job) (up{job=~"gradgate.*"}) unless max by (job) (gradgate_store_up) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No coordinator of {{ $labels.job }} answers from its store"
          description: "No schedule fires until one does."
