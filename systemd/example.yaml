# Every key has a default, so an empty file is a whole configuration. docs/configuration.md lists them all.
device: room-12
source:
  kind: realsense
  # serial: 012345678901
# model: /opt/swallowd/models/our-home
# Named here so that `swallowd record` finds the running service.
state_dir: /var/lib/swallowd/room-12
events:
  endpoint: tcp://127.0.0.1:5556
  replay_endpoint: tcp://127.0.0.1:5557
http:
  listen: 127.0.0.1:9556
