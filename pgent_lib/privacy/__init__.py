"""The release mechanism, and the paper's alpha-set mechanism for comparison."""
