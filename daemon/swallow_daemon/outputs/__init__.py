"""Where messages and measurements go: ZeroMQ, MQTT, HTTP, the log and systemd."""
