"""What users read of a home: summaries for the terminal, reports, exports and the view from a notebook."""
