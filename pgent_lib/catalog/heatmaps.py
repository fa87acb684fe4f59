"""Sensor readings and private heatmaps."""

from dataclasses import replace

from pgent_lib.catalog import counts
from pgent_lib.catalog.table import Column, Table, edges, position

_KEY = (
    Column("name", "VARCHAR", "The series of maps: `sensor`, `crowd`, `topic WORDS` or a name that the user gave."),
    Column("period", "VARCHAR", "`slot`, `day`, `week` or `all`."),
    Column("slot", "TIMESTAMP", "Local start of the period. 1970 for `all` without a first date."),
)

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
            "False: a series of sensor maps began or ended with the data, so someone contributed then.",
        ),
        Column("kind", "VARCHAR", "`sensor`, `crowd` or `topic`."),
        Column("topic", "VARCHAR", "The words of a topic map.", nullable=True),
        Column("method", "VARCHAR", "`grid`, or `tree` for the paper's index."),
        *edges("the map"),
        Column("low", "DOUBLE", "Lowest value; readings were clamped to it. 0 for maps of posts."),
        Column("high", "DOUBLE", "Highest value. 1 for maps of posts."),
        Column("epsilon", "DOUBLE", "Privacy loss: with a sensitivity, of the whole release, and else of this map."),
        replace(counts.SENSITIVITY, description="Of crowd and topic maps since version 0.3.0.", nullable=True),
        replace(counts.PARTIAL, nullable=True),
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
        *edges("the cell"),
        Column("people", "DOUBLE", "Contributors, or located authors times the cap factor. It can be negative."),
        Column("people_se", "DOUBLE", "Its standard error."),
        Column("value_sum", "DOUBLE", "Sum of their values, or count of mentions. NULL for crowds.", True),
        Column("excess_se", "DOUBLE", "Standard error of value_sum - low * people.", nullable=True),
    ),
    key=("name", "period", "slot", "level", "south", "west"),
)

# A crowd map is counts on a grid, and a topic map is their share.
_GRIDS = f"(FROM {counts.RELEASED_PERIODS} WHERE cells IS NOT NULL)"
_GRID_MAPS = f"""SELECT name, period, start AS slot, until, true AS dates_stated,
    if(topic IS NULL, 'crowd', 'topic') AS kind, topic, 'grid' AS method, west, south, east, north, 0 AS low, 1 AS high,
    epsilon, sensitivity, partial FROM {_GRIDS}"""
_GRID_CELLS = f"""SELECT name, period, start AS slot, 1 AS level, true AS is_leaf, west, south, east, north,
    measured * cap_factor + coalesce(rest_measured * rest_cap_factor, 0) AS people,
    standard_error * sqrt(pow(cap_factor, 2) + pow(coalesce(rest_cap_factor, 0), 2)) AS people_se,
    if(topic IS NULL, NULL, measured * cap_factor) AS value_sum,
    if(topic IS NULL, NULL, standard_error * cap_factor) AS excess_se
    FROM {counts.RELEASED_COUNTS} JOIN {counts.RELEASED_SHAPES} USING (series, name, area)
    JOIN (SELECT series, start, period, topic FROM {_GRIDS}) USING (series, start)"""
HEATMAPS, HEATMAP_CELLS = (
    replace(
        table,
        database="public",
        source=f"FROM (FROM {table} UNION ALL BY NAME {on_grids}) ORDER BY {', '.join(table.key)}",
    )
    for table, on_grids in ((RELEASED_MAPS, _GRID_MAPS), (RELEASED_CELLS, _GRID_CELLS))
)

TABLES = (READINGS, RELEASED_MAPS, RELEASED_CELLS, HEATMAPS, HEATMAP_CELLS)
