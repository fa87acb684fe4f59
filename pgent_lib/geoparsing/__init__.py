"""Geoparsing: find the gazetteer's place names in texts, and the locations that each may mean."""
