"""Post text to tokens, in any script."""
