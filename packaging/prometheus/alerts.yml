# SPDX-License-Identifier: MIT
groups:
  - name: hetsched
    rules:
      - alert: HetschedBypassed
        expr: sum by (instance, unit, user) (hetsched_outsider_busy_ratio) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.user }} uses {{ $value | humanizePercentage }} of {{ $labels.unit }}
            outside the scheduler; `hetsched-ctl status` names the processes.

      - alert: HetschedNotScheduling
        expr: hetsched_up == 0 or hetsched_scheduling == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The host is stopped or switched off, so programs run unscheduled.

      - alert: HetschedMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~".*hetsched.prom"} > 300
        labels: {severity: warning}
        annotations:
          summary: The figures are old; see `systemctl status hetsched-metrics`.

      - alert: HetschedWaitingForMemory
        expr: max by (instance, unit, user) (hetsched_task_memory_wait_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: >-
            A program of {{ $labels.user }} has waited {{ $value | humanizeDuration }} for memory
            on {{ $labels.unit }}.

      - alert: HetschedGrantRevoked
        expr: increase(hetsched_unit_revocations_total[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: A holder of {{ $labels.unit }} has lost its grant; `hetsched-ctl status` says why.
