"""What each stage depends on, which slots are stale, and computing them in batches."""
