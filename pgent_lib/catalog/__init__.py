"""Every table of a home, declared once."""

from pgent_lib.catalog import counts, evaluation, events, geocodes, heatmaps, ledger, mentions, places, posts, release
from pgent_lib.catalog.table import Database, Table, meta, progress

# Raise a file's version with any change to its tables, and add a step to `pgent_assets.home.migrations`.
FORMAT_VERSIONS: dict[Database, int] = {"warehouse": 3, "ledger": 3, "restricted": 3, "public": 3}

# `pgent_assets.orchestration.graph` finds a group's assets by its name.
GROUPS: dict[str, tuple[Table, ...]] = {
    group.__name__.rpartition(".")[2]: group.TABLES
    for group in (posts, places, mentions, events, geocodes, counts, release, heatmaps, evaluation)
}

TABLES: tuple[Table, ...] = (
    *map(meta, FORMAT_VERSIONS),
    progress("warehouse"),
    progress("ledger"),
    *ledger.TABLES,
    *counts.WITHDRAWN,
    *(table for tables in GROUPS.values() for table in tables),
)

EXPORTED = {
    table.name: table
    for table in (
        counts.AREA_COUNTS,
        *(release.SANITIZED_GEOCODES, release.PLACE_COUNTS, release.MENUS),
        *(geocodes.GEOCODES, geocodes.CONFIDENT_GEOCODES, events.EVENTS, counts.COUNTS, mentions.MENTIONS),
    )
}


def tables_in(database: Database) -> list[Table]:
    return [table for table in TABLES if table.database == database]
