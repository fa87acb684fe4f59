"""The gazetteer."""

from pgent_lib.catalog.table import Column, Table, position

# What a place can be, with how far from its point, in metres, people still say that they are at it.
KINDS = {
    "venue": 60,  # anything visited that is none of the below: a restaurant, a museum, a stadium
    "shop": 40,
    "hotel": 60,
    "school": 100,
    "hospital": 100,
    "worship": 70,
    "building": 50,
    "stop": 50,  # of a bus or a tram
    "station": 120,
    "airport": 1500,
    "park": 200,
    "beach": 300,
    "water": 150,
    "street": 80,  # squares and bridges too
    "neighbourhood": 1200,
    "town": 5000,
    "region": 30000,
}
AREA_KINDS = ("neighbourhood", "town", "region")

_MAJOR = Column("major", "BOOLEAN", "A main road or river, or a place that its source marks as well known.", True)
_SOURCE = Column("source", "VARCHAR", "Whom to credit for it.", nullable=True)
_FILE = Column("file", "VARCHAR", "Path of the file that it was read from.", nullable=True)

PLACES = Table(
    "warehouse",
    "places",
    "The gazetteer: one row for each named thing, or each stretch of a street.",
    (
        Column("name", "VARCHAR", "What it is called locally."),
        Column("kind", "VARCHAR", f"One of {', '.join(f'`{kind}`' for kind in KINDS)}."),
        *position("a point on it"),
        Column("other_names", "VARCHAR[]", "Alternate names, and names in other languages.", nullable=True),
        Column("shape", "BLOB", "Its line or outline, as WKB in degrees. NULL for a point.", nullable=True),
        _MAJOR,
        _SOURCE,
        _FILE,
    ),
    is_derived=False,
)

SCENERY = Table(
    "warehouse",
    "scenery",
    "What the gazetteer's files hold that has no name but belongs on a map.",
    (
        Column("kind", "VARCHAR", "`street`, `rail`, `water`, `park`, `beach`, or `coast` with the land on its left."),
        Column("shape", "BLOB", "Its line or outline, as WKB in degrees."),
        _MAJOR,
        _SOURCE,
        _FILE,
    ),
    is_derived=False,
)

GAZETTEER_FILES = Table(
    "warehouse",
    "gazetteer_files",
    "The files that the gazetteer was read from.",
    (
        Column("file", "VARCHAR", "Its path."),
        Column("version", "VARCHAR", "Hash of its content and of the reading settings."),
        Column("name_column", "VARCHAR", "The column of names, if the user chose it.", nullable=True),
        Column("unreadable", "BIGINT", "Rows left out because they have no readable position."),
        Column("left_out", "VARCHAR", "What else was left out, with how many of each.", nullable=True),
        Column("encoding", "VARCHAR", "Its text encoding, if the user stated it.", nullable=True),
        Column("datum", "VARCHAR", "The system of its positions in China, likewise.", nullable=True),
        Column("note", "VARCHAR", "What the user should know about it.", nullable=True),
    ),
    key=("file",),
    is_derived=False,
)

CLIPS = Table(
    "warehouse",
    "clips",
    "The box that each input was clipped to. An input that is whole has no row.",
    (
        Column("kind", "VARCHAR", "`places` for a file's rows, `download` for a fetched file itself, or `areas`."),
        Column("name", "VARCHAR", "The file's path, or the name of the stored set."),
        Column("box", "DOUBLE[]", "West, south, east and north edges."),
        Column("chosen_by", "VARCHAR", "`user` if their `--bbox` or `--city` alone gave the box, else `archive`."),
    ),
    key=("kind", "name"),
    is_derived=False,
)

PLACE_FILES = Table(
    "warehouse",
    "place_files",
    "The gazetteer's files, each with its clip.",
    (
        *GAZETTEER_FILES.columns[:3],
        Column("clipped_to", "DOUBLE[]", "West, south, east and north edges. NULL if all was kept.", nullable=True),
        *GAZETTEER_FILES.columns[3:],
    ),
    source="""SELECT file, version, name_column, box, unreadable, left_out, encoding, datum, note
        FROM gazetteer_files LEFT JOIN clips ON kind = 'places' AND name = file""",
    is_view=True,
    is_derived=False,
)

TABLES = (PLACES, SCENERY, GAZETTEER_FILES, CLIPS, PLACE_FILES)
