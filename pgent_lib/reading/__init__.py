"""Files in, posts and sensor readings out."""
