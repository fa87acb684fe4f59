"""The paper's stages for each slot (seeds, clusters, burst keywords, vectors), and event detection across slots."""
