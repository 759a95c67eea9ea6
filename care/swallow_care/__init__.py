"""The home: one list of residents and one care record, for any number of monitors."""
