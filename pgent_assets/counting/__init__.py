"""Counting a home's authors by area: what exact and released counts share."""
