"""What ingestion writes."""

from pgent_lib.catalog.table import POST_ID, SLOT, USER_ID, Column, Table, position

FILE = Column("file", "VARCHAR", "Path of the input file.")

POSTS = Table(
    "warehouse",
    "posts",
    "Every post that was read, once, wherever on Earth it is.",
    (
        POST_ID,
        USER_ID,
        Column("user_name", "VARCHAR", "The author's handle, where the source has one.", nullable=True),
        Column("created_at", "TIMESTAMPTZ", "When it was posted."),
        SLOT,
        Column("text", "VARCHAR", "The fullest text that any export held."),
        *position("the exact geotag; NULL without one", nullable=True),
        Column("tag_kind", "VARCHAR", "Its place tag: `venue`, `district`, `town` or `region`.", nullable=True),
        Column("tag_name", "VARCHAR", "The place tag's name.", nullable=True),
        *(
            Column(f"tag_{edge}", "FLOAT", f"The {edge} edge of the place tag's box, in degrees.", nullable=True)
            for edge in ("west", "south", "east", "north")
        ),
        Column("venue_lat", "DOUBLE", "Latitude of a venue tag, which counts as a geotag.", True, (-90, 90)),
        Column("venue_lon", "DOUBLE", "Its longitude.", True, (-180, 180)),
        Column("profile_location", "VARCHAR", "Where the author's profile says that they are.", nullable=True),
        Column("app", "VARCHAR", "The app that it was posted with.", nullable=True),
        Column("edited_at", "TIMESTAMPTZ", "When its text was last edited under the same id.", nullable=True),
        Column("is_repost", "BOOLEAN", "Reposts are neither evidence nor geocoded."),
        Column("geo_scrubbed", "BOOLEAN", "Covered by a `scrub_geo` notice: never geocoded or released."),
    ),
    key=("post_id",),
    uncompressed=("post_id", "user_id", "text"),
    is_derived=False,
)

REJECTED_ROWS = Table(
    "warehouse",
    "rejected_rows",
    "Records that could not be read, and why.",
    (
        FILE,
        Column("line", "BIGINT", "Line or record number; NULL where no single line is at fault.", nullable=True),
        Column("reason", "VARCHAR", "What was wrong."),
    ),
    is_derived=False,
)

INGESTED_FILES = Table(
    "warehouse",
    "ingested_files",
    "The files that were read, so that unchanged ones are skipped.",
    (
        FILE,
        Column("version", "VARCHAR", "Hash of its size, its modification time and the reading settings."),
        Column("reading", "VARCHAR", "Those settings, as JSON. NULL if an earlier version read it.", nullable=True),
    ),
    key=("file",),
    is_derived=False,
)

FILE_NOTES = Table(
    "warehouse",
    "file_notes",
    "What reading found that the user should know, such as coordinates that were not used.",
    (FILE, Column("note", "VARCHAR", "What was found, and what to do about it.")),
    is_derived=False,
)

SLOT_INPUTS = Table(
    "warehouse",
    "slot_inputs",
    "Counts and digests of each slot's posts. Fingerprints are built from them.",
    (
        SLOT,
        Column("posts", "BIGINT", "Posts in the slot."),
        Column("geotags", "BIGINT", "Those with a geotag, reposts aside."),
        Column("posts_digest", "HUGEINT", "Sum of the hashes of all the posts."),
        Column("geotags_digest", "HUGEINT", "Sum of the hashes of the geotagged ones."),
    ),
    key=("slot",),
    is_derived=False,
)

TABLES = (POSTS, REJECTED_ROWS, INGESTED_FILES, FILE_NOTES, SLOT_INPUTS)

READ = [name for name in POSTS.names if name not in ("slot", "geo_scrubbed")]  # what a file can say of a post
TAG_BOX = ("tag_west", "tag_south", "tag_east", "tag_north")

# A post's known position is its exact point or, without one, its venue tag. Both are called geotags.
LAT, LON = "coalesce(lat, venue_lat)", "coalesce(lon, venue_lon)"
# What the stages do not see of a post. Their `lat` and `lon` are its known position.
UNSEEN = ("venue_lat", "venue_lon", "edited_at", "geo_scrubbed")
SEEN = ", ".join({"lat": f"{LAT} AS lat", "lon": f"{LON} AS lon"}.get(c, c) for c in POSTS.names if c not in UNSEEN)


def is_geotag(*latitudes: str) -> str:
    """SQL, for DuckDB and Polars alike: the post is no repost, and one of these columns gives its position."""
    return f"({' OR '.join(f'{lat} IS NOT NULL' for lat in latitudes)}) AND NOT is_repost"


OWN_AUTHOR = "author-of:"  # before its id, this is the user_id of a post whose file has no authors

# SQL conditions on a row of posts.
LACKS_AUTHOR = f"starts_with(user_id, '{OWN_AUTHOR}')"
IS_GEOTAG = is_geotag("lat", "venue_lat")
IS_COUNTED = "NOT is_repost AND NOT geo_scrubbed"  # a repost's words are not its author's
IS_TO_PLACE = "lat IS NULL AND venue_lat IS NULL AND NOT is_repost AND NOT geo_scrubbed"

_POSITION = [name for name in POSTS.names if name in ("lat", "lon") or name.startswith(("tag_", "venue_"))]
SCRUB = f"{', '.join(f'{name} = NULL' for name in _POSITION)}, geo_scrubbed = true"  # what `scrub_geo` sets


def rejected_from(path: str) -> str:
    """A condition on a row of rejected_rows: it is of this file, or of a member if the file is an archive."""
    return f"(file = {path} OR starts_with(file, {path} || '/'))"
