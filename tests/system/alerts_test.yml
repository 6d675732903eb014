# For "promtool test rules".
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 30s
tests:
  - name: a dead switch pages once, by name, until it is back
    interval: 1m
    input_series:
      - {series: 'qsm_is_master{job="qsm", instance="a"}', values: 1x40}
      - {series: 'qsm_shadow{job="qsm", instance="a"}', values: 0x40}
      - {series: 'qsm_switch_impaired{job="qsm", instance="a", state="down", guid="0x1", name="spine3"}', values: _ 1x20 stale}
      - {series: 'qsm_switch_impaired{job="qsm", instance="b", state="down", guid="0x1", name="spine3"}', values: _ 1x20 stale}
      - {series: 'qsm_switch_impaired{job="qsm", instance="a", state="drained", guid="0x2", name="spine4"}', values: 1x40}
      - {series: 'qsm_switches_down{job="qsm", instance="a"}', values: 1 2x20 1x20}
      - {series: 'qsm_alarms_by_kind{job="qsm", instance="a", kind="switch_down"}', values: _ 1x20 stale}
      - {series: 'qsm_critical_alarms{job="qsm", instance="a", kind="switch_down"}', values: _ 1x20 stale}
      - {series: 'qsm_links{job="qsm", instance="a", state="failed"}', values: 0 61x20 0x20}
    alert_rule_test:
      - {eval_time: 90s, alertname: QsmSwitchDown}
      - eval_time: 2m
        alertname: QsmSwitchDown
        exp_alerts:
          - exp_labels: {job: qsm, severity: critical, guid: "0x1", name: spine3}
            exp_annotations:
              summary: Switch spine3 (0x1) is down.
              runbook_url: file:///usr/share/doc/qsm/reference/alarms.md#switch_down
      - {eval_time: 23m, alertname: QsmSwitchDown}
    promql_expr_test:
      - expr: count(ALERTS)
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: a mute switch pages
    interval: 1m
    input_series:
      - {series: 'qsm_switch_impaired{job="qsm", state="mute", guid="0x1", name="leaf3"}', values: 1x5}
    promql_expr_test:
      - expr: count by (name, severity) (ALERTS{alertname="QsmSwitchMute", alertstate="firing"})
        eval_time: 2m
        exp_samples: [{labels: '{name="leaf3", severity="critical"}', value: 1}]

  - name: shadow mode pages once the foreign master has gone, but not for its failover
    interval: 1m
    input_series:
      - {series: 'qsm_is_master{job="qsm", instance="a"}', values: 0x20}
      - {series: 'qsm_shadow{job="qsm", instance="a"}', values: 1x20}
      - {series: 'qsm_foreign_masters{job="qsm", instance="a"}', values: 1 1 0 1 1 1 0x14}
      - {series: 'qsm_foreign_managers{job="qsm", instance="a"}', values: 1x20}
    promql_expr_test:
      - expr: count(max_over_time(ALERTS{alertstate="firing"}[7m]))
        eval_time: 7m
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="QsmNoMasterInShadowMode", severity="critical"}', value: 1}]

  - name: a cluster that cannot be scraped has no master
    interval: 1m
    input_series:
      - {series: 'qsm_is_master{job="qsm", instance="a"}', values: 1 1 stale}
      - {series: 'qsm_shadow{job="qsm", instance="a"}', values: 0 0 stale}
    promql_expr_test:
      - expr: count(ALERTS)
        eval_time: 1m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: [{labels: '{alertname="QsmNoMaster"}', value: 1}]

  - name: any other alarm is one alert, of its own severity, that links to its entry
    interval: 1m
    input_series:
      - {series: 'qsm_alarms_by_kind{job="qsm", kind="ipoib_refused"}', values: 1x5}
      - {series: 'qsm_alarms_by_kind{job="qsm", kind="removal_unconfirmed"}', values: 2x5}
      - {series: 'qsm_critical_alarms{job="qsm", kind="removal_unconfirmed"}', values: 2x5}
    alert_rule_test:
      - eval_time: 4m
        alertname: QsmAlarm
        exp_alerts:
          - exp_labels: {job: qsm, severity: warning, kind: ipoib_refused}
            exp_annotations:
              summary: The alarm ipoib_refused stands. See "qsmctl alarms".
              runbook_url: file:///usr/share/doc/qsm/reference/alarms.md#ipoib_refused
      - eval_time: 4m
        alertname: QsmCriticalAlarm
        exp_alerts:
          - exp_labels: {job: qsm, severity: critical, kind: removal_unconfirmed}
            exp_annotations:
              summary: The alarm removal_unconfirmed stands. See "qsmctl alarms".
              runbook_url: file:///usr/share/doc/qsm/reference/alarms.md#removal_unconfirmed

  - name: swapped cables warn, and hosts that are off do not
    interval: 1m
    input_series:
      - {series: 'qsm_cabling_faults{job="qsm", problem="missing"}', values: 9x40}
      - {series: 'qsm_cabling_faults{job="qsm", problem="swapped"}', values: 0x19 2x20}
    alert_rule_test:
      - {eval_time: 19m, alertname: QsmMiscabled}
      - eval_time: 36m
        alertname: QsmMiscabled
        exp_alerts:
          - exp_labels: {job: qsm, severity: warning}
            exp_annotations:
              summary: The cabling has 2 faults. See "qsmctl cabling check".
              runbook_url: file:///usr/share/doc/qsm/reference/cabling.md
