"""Find the city that an archive is about, and read its gazetteer."""
