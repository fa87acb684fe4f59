"""One reader for each kind of gazetteer. Each yields frames with some of the columns of `places`."""
