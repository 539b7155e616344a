"""Building, signing and verifying receipts, with no disk or network."""
