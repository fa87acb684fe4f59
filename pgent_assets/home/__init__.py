"""A home's files: their paths, opening and locking them, the settings and the migrations."""
