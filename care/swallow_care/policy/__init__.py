"""The decisions of care, with no database, socket or clock of their own."""
