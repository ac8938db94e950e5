"""What every solver shares: the ledger, limits, units, and the one call to Clarabel."""
