"""Local events from geotagged posts: seeds, clusters, burst keywords and event vectors."""
