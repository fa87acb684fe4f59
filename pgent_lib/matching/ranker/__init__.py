"""The default matcher: terms -> archive -> clues -> voters -> candidates -> features -> network, driven by `replay`."""
