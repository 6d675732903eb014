# Alert rules for qsm. They expect one job, called "qsm", that scrapes every member of one cluster.
# If the manual is on a web server of yours, put its address in each runbook_url.
groups:
  - name: qsm
    rules:
      - alert: QsmNoMaster
        expr: (max(qsm_is_master{job="qsm"} + qsm_shadow) or vector(0)) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No member is master of the fabric, so no new connection can be made.
      - alert: QsmNoMasterInShadowMode
        # Shadow mode reads the fabric once a minute, so this waits for a second reading.
        expr: max by (job) (qsm_shadow) == 1 and max by (job) (qsm_foreign_masters) == 0
        for: 90s
        labels: {severity: critical}
        annotations:
          summary: qsm is in shadow mode, and finds no other master. Start it, or run "qsmctl takeover".
      - alert: QsmSwitchDown
        expr: max by (job, guid, name) (qsm_switch_impaired{state="down"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Switch {{ $labels.name }} ({{ $labels.guid }}) is down."
          runbook_url: file:///usr/share/doc/qsm/reference/alarms.md#switch_down
      - alert: QsmSwitchMute
        expr: max by (job, guid, name) (qsm_switch_impaired{state="mute"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Switch {{ $labels.name }} ({{ $labels.guid }}) does not answer."
          runbook_url: file:///usr/share/doc/qsm/reference/alarms.md#mute_switch
      - alert: QsmNoQuorum
        expr: max by (job) (qsm_quorum) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The cluster has no quorum. Bring a majority of its members back.
      - alert: QsmDegradedMaster
        expr: max by (job) (qsm_degraded) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A degraded master runs the fabric, or part of it.
          runbook_url: file:///usr/share/doc/qsm/reference/alarms.md#degraded_master
      - alert: QsmStalled
        expr: max by (job) (qsm_alarms_by_kind{kind="stalled"}) > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: Work waits for a disk, a link or a device. "qsmctl alarms" names it.
          runbook_url: file:///usr/share/doc/qsm/reference/alarms.md#stalled
      - alert: QsmSlowCommits
        expr: max by (job) (qsm_commit_seconds) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A member's disk or link is slow, and repairs and failovers may be too.
      - alert: QsmMemberDown
        expr: min by (job, member) (qsm_member_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Member {{ $labels.member }} does not answer."
      - alert: QsmMemberUnlinked
        expr: max by (job, member) (qsm_member_link_up) == 0 and max by (job, member) (qsm_member_up) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Member {{ $labels.member }} has no link to the fabric."
      - alert: QsmMemberLagging
        expr: max by (job, member) (qsm_member_lag_entries) > 100
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Member {{ $labels.member }} is behind. Look at its disk and its network."
      - alert: QsmFrequentElections
        expr: max by (job) (delta(qsm_term[15m])) > 12
        labels: {severity: warning}
        annotations:
          summary: The cluster has held more elections than a drill would explain.
      - alert: QsmForeignManager
        expr: max by (job) (qsm_foreign_managers) > 0 unless max by (job) (qsm_shadow) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A subnet manager outside the cluster runs on the fabric.
      - alert: QsmCriticalAlarm
        # These four have rules of their own.
        expr: max by (job, kind) (qsm_critical_alarms{kind!~"switch_down|mute_switch|degraded_master|stalled"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The alarm {{ $labels.kind }} stands. See \"qsmctl alarms\"."
          runbook_url: "file:///usr/share/doc/qsm/reference/alarms.md#{{ $labels.kind }}"
      - alert: QsmAlarm
        expr: max by (job, kind) (qsm_alarms_by_kind) > 0 unless max by (job, kind) (qsm_critical_alarms)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The alarm {{ $labels.kind }} stands. See \"qsmctl alarms\"."
          runbook_url: "file:///usr/share/doc/qsm/reference/alarms.md#{{ $labels.kind }}"
      - alert: QsmMiscabled
        # A host that is switched off is missing too, and a slow link has a rule of its own.
        expr: sum by (job) (max by (job, problem) (qsm_cabling_faults{problem!~"missing|slow"})) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The cabling has {{ $value }} faults. See \"qsmctl cabling check\"."
          runbook_url: file:///usr/share/doc/qsm/reference/cabling.md
      - alert: QsmLinksImpaired
        expr: max by (job, state) (qsm_links{state=~"degraded|inactive"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} links are {{ $labels.state }}. See \"qsmctl doctor\"."
      - alert: QsmLinkFailed
        expr: max by (job) (delta(qsm_links{state="failed"}[30m])) > 0 unless max by (job) (qsm_switches_down) > 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: Links have failed. See "qsmctl links state=failed".
      - alert: QsmDroppingRequests
        expr: rate(qsm_sa_dropped_total[5m]) > 1 and qsm_is_master == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The subnet administrator keeps dropping requests.
      - alert: QsmNoRecentBackup
        expr: time() - max by (job) (qsm_backup_timestamp_seconds) > 25 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: There has been no backup for more than a day.
