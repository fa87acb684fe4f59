"""Geocoding of posts without a geotag: the ranker, its training, and the paper's matcher."""
