"""What every stage shares: geometry, slots, the frame of posts, errors and Numba's set-up."""
