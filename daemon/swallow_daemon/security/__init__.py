"""Keys, certificates, addresses and rate limits."""
