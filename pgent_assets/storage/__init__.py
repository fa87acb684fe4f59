"""The three DuckDB files of a home: opening them, locking them and publishing."""
