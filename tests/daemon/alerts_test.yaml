# Each alert fires for the room `bad`, and not for `good`.
rule_files: [../../systemd/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="swallowd",instance="bad"}', values: 1x59 0x200}
      - {series: 'up{job="swallowd",instance="good"}', values: 1x260}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdDown",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'swallowd_status_age_seconds{job="swallowd",instance="bad"}', values: 0x59 60+60x200}
      - {series: 'swallowd_status_age_seconds{job="swallowd",instance="good"}', values: 1x260}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdStuck",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="swallowd",instance="bad"}', values: 0+1x260}
      - {series: 'process_start_time_seconds{job="swallowd",instance="good"}', values: 1x120 2x140}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdRestarting",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'swallowd_state{job="swallowd",instance="bad",state="camera_fault"}', values: 0x59 1x200}
      - {series: 'swallowd_state{job="swallowd",instance="good",state="camera_fault"}', values: 0x129 1 0x130}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdCameraFault",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'swallowd_camera_remedies_total{job="swallowd",instance="bad",remedy="reset"}', values: 0+1x260}
      - {series: 'swallowd_camera_remedies_total{job="swallowd",instance="good",remedy="reset"}', values: 0x100 3x160}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdCameraUnsteady",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'swallowd_camera_info{job="swallowd",instance="bad",usb="2.1"}', values: 1x260}
      - {series: 'swallowd_camera_info{job="swallowd",instance="good",usb="3.2"}', values: 1x260}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdCameraOnUsb2",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'swallowd_state{job="swallowd",instance="bad",state="obscured"}', values: 1x260}
      - {series: 'swallowd_state{job="swallowd",instance="good",state="obscured"}', values: 0x100 1x160}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdViewBlocked",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'swallowd_frames_dropped_total{job="swallowd",instance="bad",where="ring"}', values: 0+200x260}
      - {series: 'swallowd_frames_dropped_total{job="swallowd",instance="good",where="ring"}', values: 0+20x260}
      - {series: 'swallowd_frames_total{job="swallowd",instance="bad"}', values: 0+1800x260}
      - {series: 'swallowd_frames_total{job="swallowd",instance="good"}', values: 0+1800x260}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdDroppingFrames",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'swallowd_windows_shed_total{job="swallowd",instance="bad"}', values: 0+5x260}
      - {series: 'swallowd_windows_shed_total{job="swallowd",instance="good"}', values: 5x260}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdOverloaded",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'swallowd_journal_failing{job="swallowd",instance="bad"}', values: 1x260}
      - {series: 'swallowd_journal_failing{job="swallowd",instance="good"}', values: 0x260}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdJournalFailing",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'swallowd_damaged_files{job="swallowd",instance="bad"}', values: 1x260}
      - {series: 'swallowd_damaged_files{job="swallowd",instance="good"}', values: 0x260}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdFileDamaged",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'swallowd_disk_free_bytes{job="swallowd",instance="bad"}', values: 900000000x260}
      - {series: 'swallowd_disk_free_bytes{job="swallowd",instance="good"}', values: 2000000000x260}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdDiskLow",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'swallowd_commissioned{job="swallowd",instance="bad"}', values: 1x59 0x200}
      - {series: 'swallowd_commissioned{job="swallowd",instance="good"}', values: 0x260}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdPassLost",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'swallowd_gpu_unused{job="swallowd",instance="bad"}', values: 1x260}
      - {series: 'swallowd_gpu_unused{job="swallowd",instance="good"}', values: 0x260}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdGpuUnused",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'swallowd_reload_failed{job="swallowd",instance="bad"}', values: 1x260}
      - {series: 'swallowd_reload_failed{job="swallowd",instance="good"}', values: 0x260}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdReloadFailed",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'process_resident_memory_bytes{job="swallowd",instance="bad"}', values: 100x1440 200x200}
      - {series: 'process_resident_memory_bytes{job="swallowd",instance="good"}', values: 100x1440 120x200}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdMemoryGrowing",alertstate="firing"})
        eval_time: 26h
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'swallowd_mqtt_refused_topics{job="swallowd",instance="bad"}', values: 1x260}
      - {series: 'swallowd_mqtt_refused_topics{job="swallowd",instance="good"}', values: 0x260}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdMqttRefused",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'swallowd_home_silent_seconds{job="swallowd",instance="bad"}', values: 0x59 60+60x200}
      - {series: 'swallowd_home_silent_seconds{job="swallowd",instance="good"}', values: 3x260}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdHomeSilent",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'up{job="swallowd-home",instance="bad"}', values: 1x59 0x200}
      - {series: 'up{job="swallowd-home",instance="good"}', values: 1x260}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdHomeDown",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'swallowd_home_records_failing{job="swallowd-home",instance="bad"}', values: 1x260}
      - {series: 'swallowd_home_records_failing{job="swallowd-home",instance="good"}', values: 0x260}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="SwallowdHomeRecordsFailing",alertstate="firing"})
        eval_time: 130m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
