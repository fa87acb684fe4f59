"""The `pgent` commands. Each imports its heavy parts when it runs, so `--help` and `status` stay quick."""
