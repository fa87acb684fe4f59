"""All state and wiring: the catalog, the stored files, the Dagster assets and the command line."""
