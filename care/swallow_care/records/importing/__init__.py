"""Taking in records that were kept elsewhere, or by version 0.1.0."""
