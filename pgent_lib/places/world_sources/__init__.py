"""Build the gazetteer of the world from open sources. Nothing here is needed, or imported, to use the gazetteer."""
