"""What ingestion writes."""

from pgent_assets.catalog.table import POST_ID, SLOT, USER_ID, Column, Table, position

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
        Column("is_repost", "BOOLEAN", "Reposts are neither evidence nor geocoded."),
        Column("geo_scrubbed", "BOOLEAN", "Covered by a `scrub_geo` notice: never geocoded or released."),
    ),
    key=("post_id",),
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
)

INGESTED_FILES = Table(
    "warehouse",
    "ingested_files",
    "The files that were read, so that unchanged ones are skipped.",
    (FILE, Column("version", "VARCHAR", "Hash of its size, its modification time and the reading settings.")),
    key=("file",),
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
)

TABLES = (POSTS, REJECTED_ROWS, INGESTED_FILES, SLOT_INPUTS)

# SQL conditions on a row of posts.
IS_GEOTAG = "lat IS NOT NULL AND NOT is_repost"
IS_TO_PLACE = "lat IS NULL AND NOT is_repost AND NOT geo_scrubbed"


def in_box(lat: str = "lat", lon: str = "lon") -> str:
    return f"({lon} BETWEEN $box[1] AND $box[3] AND {lat} BETWEEN $box[2] AND $box[4])"


def rejected_from(path: str) -> str:
    """A condition on a row of rejected_rows: it is of this file, or of a member if the file is a zip."""
    return f"(file = {path} OR starts_with(file, {path} || '/'))"
