"""The city and its named places."""
