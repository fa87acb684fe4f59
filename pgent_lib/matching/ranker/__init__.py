"""The default matcher: terms -> archive -> voters -> candidates -> features -> network, driven by `replay`."""
