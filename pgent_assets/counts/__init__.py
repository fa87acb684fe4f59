"""Counting a home's authors by area: the inputs that exact and released counts share, and the exact counts."""
