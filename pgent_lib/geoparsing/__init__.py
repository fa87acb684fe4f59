"""Geoparsing: find the place names in texts, and the places that they mean."""
