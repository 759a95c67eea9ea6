"""What happens in a recording: label tables, the recording protocol, and matching detections to labels."""
