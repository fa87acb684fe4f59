"""The library as a notebook uses it: files or frames in, Polars frames out, in memory. Every result is private."""
