"""Read input files into frames: posts, notices, sensor readings and labels."""
