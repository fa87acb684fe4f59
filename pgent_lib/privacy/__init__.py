"""Differential privacy: noise, budgets, terms, and the menus and draws of the release of posts."""
