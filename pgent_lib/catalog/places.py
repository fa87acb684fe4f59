"""The gazetteer."""

from pgent_lib.catalog.table import Column, Table, position

PLACES = Table(
    "warehouse",
    "places",
    "The gazetteer: one row for each named thing.",
    (
        Column("name", "VARCHAR", "What it is called locally."),
        Column("kind", "VARCHAR", "Such as `venue`, `street`, `stop`, `park`, `water`, `neighbourhood` or `town`."),
        *position("a point on it"),
        Column("other_names", "VARCHAR[]", "Alternate names, and names in other languages.", nullable=True),
        Column("shape", "BLOB", "Its line or outline, as WKB in degrees. NULL for a point.", nullable=True),
        Column("source", "VARCHAR", "Where it came from, for credit.", nullable=True),
    ),
)

TABLES = (PLACES,)
