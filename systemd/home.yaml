# A home takes state_dir, retention_days, timezone, http and care. docs/configuration.md explains them.
state_dir: /var/lib/swallowd-home
http:
  listen: 127.0.0.1:9555
