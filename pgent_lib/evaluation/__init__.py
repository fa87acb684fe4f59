"""Accuracy and utility, measured by hiding geotags."""
