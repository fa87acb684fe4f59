"""The one matcher of names, for any gazetteer: from texts and names to the runs of words that spell a name."""
