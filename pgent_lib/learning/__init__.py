"""The small neural network that the ranker and the geoparser use, and its fitting."""
