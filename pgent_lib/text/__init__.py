"""Text processing in any script: tokens, phrases, and searching texts for terms."""
