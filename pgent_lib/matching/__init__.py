"""Where a post without a geotag was written: the ranker and the paper's matcher."""
