"""From input files and withdrawals to the `posts` table."""
