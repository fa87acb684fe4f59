"""One thin Dagster asset for each table: read, call the library, write."""
