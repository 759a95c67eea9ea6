"""What `swallowd doctor` checks."""
