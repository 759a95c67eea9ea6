# Scrape each monitor under the job `swallowd`, and a home under `swallowd-home`.
# docs/operating.md has the scrape configuration.
groups:
  - name: swallowd
    rules:
      - alert: SwallowdDown
        expr: up{job="swallowd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The monitor does not answer.
          description: Nobody is being watched. Check its power and network, then `systemctl status`.
      - alert: SwallowdStuck
        expr: swallowd_status_age_seconds > 10
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The monitor's loop has stopped.
          description: systemd should have restarted it. Check that it runs under the shipped unit.
      - alert: SwallowdRestarting
        expr: changes(process_start_time_seconds{job="swallowd"}[30m]) > 3
        labels: {severity: critical}
        annotations:
          summary: The monitor keeps restarting.
          description: Its log ends with the cause each time.
      - alert: SwallowdCameraFault
        expr: swallowd_state{state="camera_fault"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The camera gives no usable frames.
          description: The log names the cause. If nothing cures it, unplug the camera for ten seconds.
      - alert: SwallowdCameraUnsteady
        expr: sum without (remedy) (increase(swallowd_camera_remedies_total[1h])) > 10
        labels: {severity: warning}
        annotations:
          summary: The camera keeps failing.
          description: Try another cable, port or powered hub.
      - alert: SwallowdCameraOnUsb2
        expr: swallowd_camera_info{usb=~"2.*"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The camera is on USB 2.
          description: Use a USB 3 port and cable.
      - alert: SwallowdViewBlocked
        expr: avg_over_time(swallowd_state{state="obscured"}[1h]) > 0.9
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The throat has hardly been seen for an hour.
          description: Aim the camera again, or move what is in the way.
      - alert: SwallowdDroppingFrames
        expr: sum without (where) (rate(swallowd_frames_dropped_total[5m])) > 0.05 * rate(swallowd_frames_total[5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over one frame in twenty is lost.
          description: Run `swallowd doctor --self-test`.
      - alert: SwallowdOverloaded
        expr: rate(swallowd_windows_shed_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The computer cannot keep up, so swallows may be missed.
          description: Stop other programs, check its cooling, or lower source.fps.
      - alert: SwallowdJournalFailing
        expr: swallowd_journal_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Messages are not being stored.
          description: The disk is full or failing, or the journal is locked. They are still published.
      - alert: SwallowdFileDamaged
        expr: swallowd_damaged_files > 0
        labels: {severity: warning}
        annotations:
          summary: A database was damaged, and a new one was started.
          description: Check the disk, then archive or delete the damaged file in the state folder.
      - alert: SwallowdDiskLow
        expr: swallowd_disk_free_bytes < 1e9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Under 1 GB is free.
          description: Delete other files, or lower retention_days.
      - alert: SwallowdPassLost
        expr: swallowd_commissioned == 0 and max_over_time(swallowd_commissioned[7d]) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Swallows are now reported as candidates.
          description: The model, its settings or its runtime changed. Run `swallowd doctor`.
      - alert: SwallowdMqttRefused
        expr: swallowd_mqtt_refused_topics > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The MQTT broker refuses some messages.
          description: The log names the topic. They wait in the journal until its access list allows them.
      - alert: SwallowdGpuUnused
        expr: swallowd_gpu_unused == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The network runs on the CPU although there is a GPU.
          description: Run `swallowd doctor`.
      - alert: SwallowdReloadFailed
        expr: swallowd_reload_failed == 1
        labels: {severity: warning}
        annotations:
          summary: The configuration was refused, and the next restart will fail.
          description: The log names the mistake.
      - alert: SwallowdMemoryGrowing
        expr: process_resident_memory_bytes{job="swallowd"} > 1.5 * (process_resident_memory_bytes{job="swallowd"} offset 1d)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Memory has grown by half in a day.
          description: Restart it, and report this with `swallowd doctor --self-test`.
      - alert: SwallowdHomeSilent
        expr: swallowd_home_silent_seconds > 120
        labels: {severity: critical}
        annotations:
          summary: The home has not been in touch with this monitor.
          description: No alert reaches staff meanwhile. Check the home and the network. Its meals wait in the journal.
      - alert: SwallowdHomeDown
        expr: up{job="swallowd-home"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The home does not answer.
          description: No alert reaches staff. Check its power and network, then `systemctl status swallowd-home`.
      - alert: SwallowdHomeRecordsFailing
        expr: swallowd_home_records_failing == 1 or swallowd_home_damaged_files > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The care records are damaged, or cannot be stored.
          description: The page gives the cause. Run `swallowd doctor`.
