"""Areas, and counts of authors by area."""

from pgent_lib.catalog.table import Table

TABLES: tuple[Table, ...] = ()
