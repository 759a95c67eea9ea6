"""The care records. Django must be set up, by `database.open_records`, before the other modules are imported."""
