"""The state behind heatmaps: readings in the warehouse, releases in the ledger, maps in the public file."""
