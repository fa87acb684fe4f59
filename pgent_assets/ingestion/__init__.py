"""Write input files, gazetteers and withdrawals to a home's tables."""
