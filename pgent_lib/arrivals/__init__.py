"""Posts on their way from many files into one table, in which each stands once. A home and a notebook share it."""
