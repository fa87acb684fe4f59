"""Fits the ranker's weights on cities whose geotags are known. It needs the extra `train`."""
