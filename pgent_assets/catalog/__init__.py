"""Every table of a home, declared once."""

from pgent_assets.catalog import evaluation, events, geocodes, heatmaps, ledger, posts, public
from pgent_assets.catalog.table import Database, Table, meta, progress

# Raise a file's version with any change to its tables, and migrate the older one when it is opened.
FORMAT_VERSIONS: dict[Database, int] = {"warehouse": 1, "ledger": 1, "public": 1}

TABLES: tuple[Table, ...] = (
    *map(meta, FORMAT_VERSIONS),
    progress("warehouse"),
    progress("ledger"),
    *posts.TABLES,
    *events.TABLES,
    *geocodes.TABLES,
    *ledger.TABLES,
    *public.TABLES,
    *heatmaps.TABLES,
    *evaluation.TABLES,
)


def tables_in(database: Database) -> list[Table]:
    return [table for table in TABLES if table.database == database]
