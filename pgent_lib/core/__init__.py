"""Helpers that every stage shares: geometry, time slots, the posts frame, SQL, errors and Numba's set-up."""
