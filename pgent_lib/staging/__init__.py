"""Stage posts from many files and remove duplicates. A home and a notebook share this code."""
