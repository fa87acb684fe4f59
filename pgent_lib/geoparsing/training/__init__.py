"""Fitting the geoparser's weights. It needs the extra `train`."""
