"""How many authors were in which area, when, and about what."""
