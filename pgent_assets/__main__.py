"""`python -m pgent_assets` is `pgent`."""

from pgent_assets.cli import main

main()
