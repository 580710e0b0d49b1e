# Prometheus alert rules for boards that run edge-profiler. List this file under `rule_files`.
groups:
  - name: edge-profiler
    rules:
      - alert: EdgeRegression
        expr: edge_check_regression == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: {{ $labels.series }} is worse than its baseline"
          description: >-
            `journalctl -t edge-profiler` on the board says what changed. If that was intended,
            move the baseline with `edge history --accept RUN`.

      # A day, an hour for a change of summer time, and two for the run itself.
      - alert: EdgeNightlyStale
        expr: time() - edge_check_timestamp_seconds{series="nightly"} > 27 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: no nightly check for {{ $value | humanizeDuration }}"
          description: Look at `journalctl -t edge-nightly` and /etc/cron.d/edge on the board.

      - alert: EdgeCheckFailed
        expr: edge_check_exit_code == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: a variant of {{ $labels.series }} failed or is missing"
          description: "`journalctl -t edge-profiler` on the board names it."

      # One hot night is no news. After three, a regression could be hiding.
      - alert: EdgeNoVerdict
        expr: edge_check_exit_code == 4
        for: 51h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: {{ $labels.series }} has had no verdict for three nights"
          description: Heat, other load or another power source spoils the runs. See `edge report`.

      # Throttling comes and goes, so the alert outlasts the flag.
      - alert: EdgeThrottled
        expr: max_over_time(edge_board_throttled[30m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: the firmware reports {{ $labels.cause }}"
          description: Check the supply and the cooling with `edge doctor`.

      - alert: EdgeSensorFailed
        expr: edge_board_sensor_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: the power sensor gives no readings"
          description: "`edge doctor` on the board names the cause."

      # node_exporter serves a dead daemon's last file for ever, so the rules above would sleep.
      - alert: EdgeDaemonSilent
        expr: time() - edge_board_timestamp_seconds > 20 * 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: the edge service has stopped writing its metrics"
          description: Look at `systemctl status edge` on the board, and at its clock.
