"""Filters that run before geocoding: the geotags of town tags and bots, and posts from outside the city."""
