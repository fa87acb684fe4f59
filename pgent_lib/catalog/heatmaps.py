"""Sensor readings and private heatmaps."""

from dataclasses import replace

from pgent_lib.catalog.table import Column, Table, position

EDGES = ["west", "south", "east", "north"]
_KEY = (
    Column("name", "VARCHAR", "The series of maps: `sensor`, `crowd`, `topic WORDS` or a name that the user gave."),
    Column("period", "VARCHAR", "`slot`, `day`, `week` or `all`."),
    Column("slot", "TIMESTAMP", "Local start of the period. 1970 for `all` without a first date."),
)


def _edges(of: str) -> tuple[Column, ...]:
    return tuple(Column(edge, "DOUBLE", f"The {edge} edge of {of}, in degrees.") for edge in EDGES)


READINGS = Table(
    "warehouse",
    "readings",
    "The sensor readings in the files of the latest `pgent heatmap release`. Private: never hand it out.",
    (
        Column("user_id", "VARCHAR", "The contributor, who shares a budget with an author of the same id."),
        Column("time", "TIMESTAMPTZ", "When it was measured."),
        *position("the reading"),
        Column("value", "DOUBLE", "The value, not yet clamped."),
    ),
    is_derived=False,
)

RELEASED_MAPS = Table(
    "ledger",
    "heatmaps",
    "The terms of each differentially private map. Its noisy numbers are in heatmap_cells.",
    (
        *_KEY,
        Column("until", "TIMESTAMP", "Local end of the period, excluded."),
        Column(
            "dates_stated",
            "BOOLEAN",
            "False: a series of slots, days or weeks began or ended with the data, so someone contributed then.",
        ),
        Column("kind", "VARCHAR", "`sensor`, `crowd` or `topic`."),
        Column("topic", "VARCHAR", "The words of a topic map.", nullable=True),
        Column("method", "VARCHAR", "`grid`, or `tree` for the paper's index."),
        *_edges("the map"),
        Column("low", "DOUBLE", "Lowest value; readings were clamped to it. 0 for maps of posts."),
        Column("high", "DOUBLE", "Highest value. 1 for maps of posts."),
        Column("epsilon", "DOUBLE", "Privacy loss of each person in this map."),
    ),
    key=("name", "period", "slot"),
)

RELEASED_CELLS = Table(
    "ledger",
    "heatmap_cells",
    "Noisy totals for each grid cell or tree node. An area's mean is sum(value_sum) / sum(people) over leaves.",
    (
        *_KEY,
        Column("level", "INTEGER", "1 for a grid and for a tree's root."),
        Column("is_leaf", "BOOLEAN", "The leaves cover the map exactly once."),
        *_edges("the cell"),
        Column("people", "DOUBLE", "Unbiased count of contributors or located authors. Noise can make it negative."),
        Column("people_se", "DOUBLE", "Its standard error."),
        Column("value_sum", "DOUBLE", "Unbiased sum of their values, or count of mentions. NULL for crowds.", True),
        Column("excess_se", "DOUBLE", "Standard error of value_sum - low * people.", nullable=True),
    ),
    key=("name", "period", "slot", "level", "south", "west"),
)

HEATMAPS, HEATMAP_CELLS = (
    replace(table, database="public", source=f"FROM {table} ORDER BY {', '.join(table.key)}")
    for table in (RELEASED_MAPS, RELEASED_CELLS)
)

TABLES = (READINGS, RELEASED_MAPS, RELEASED_CELLS, HEATMAPS, HEATMAP_CELLS)
