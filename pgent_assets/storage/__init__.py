"""The three DuckDB files of a home, and every write to them. Imports no Dagster."""
