"""Names in a city's gazetteer, as the ranker needs them: parts of names too, and locations to within a street."""
