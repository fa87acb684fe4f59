"""Counts of authors by area."""
