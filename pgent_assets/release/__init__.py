"""Everything that spends privacy budget, and the files that are built from the ledger."""
