"""Measure accuracy and utility on held-out geotags."""
