"""The stages that find local events."""

from pgent_lib.catalog.posts import IS_GEOTAG, LAT, LON
from pgent_lib.catalog.table import SLOT, WEEK, Column, Table, position

CLUSTER_ID = Column("cluster_id", "INTEGER", "Number of the cluster within its slot.")
KEYWORD = Column("keyword", "VARCHAR", "A noun phrase, hashtag or mention, in lower case.")

NOT_PLACES = Table(
    "warehouse",
    "not_places",
    "Town tags and bots: geotags that do not show where anyone was. The settings `not_places.*` overrule it.",
    (
        Column("kind", "VARCHAR", "`town` for a point that stands for a whole town or county, or `bot`."),
        Column("user_id", "VARCHAR", "The bot's id.", nullable=True),
        Column("point", "BIGINT", "The town tag's position to four decimals, as one number.", nullable=True),
        *position("the town tag", nullable=True),
        Column("name", "VARCHAR", "The town, if the tag's posts name it.", nullable=True),
        Column("reason", "VARCHAR", "Why it is listed."),
        Column("authors", "INTEGER", "Authors of its geotags."),
        Column("posts", "INTEGER", "Its geotags."),
        Column("since", "TIMESTAMP", "The slot that gave it away. Its geotags from this slot on are never evidence."),
        Column("void_from", "TIMESTAMP", "From this slot on, its earlier geotags are no evidence either."),
    ),
    key=("point", "user_id"),
)

SEEDS = Table(
    "warehouse",
    "seeds",
    "Density peaks of the geotags before the week. All slots of a week share them.",
    (
        SLOT,
        WEEK,
        Column("seed_id", "INTEGER", "Rank of the seed within its week."),
        *position("the peak"),
        Column("density", "BIGINT", "Rho: the weight of the geotags around the peak."),
        Column("separation_m", "DOUBLE", "Delta: the distance to the nearest denser point."),
    ),
    key=("slot", "seed_id"),
)

CLUSTERS = Table(
    "warehouse",
    "clusters",
    "Crowds of geotagged posts that are close in space and time (OSP-Cluster).",
    (
        SLOT,
        CLUSTER_ID,
        *position("the centroid"),
        Column("radius_m", "DOUBLE", "Radius of the circle around the centroid that holds every post."),
        Column("started_at", "TIMESTAMPTZ", "Time of the first post."),
        Column("ended_at", "TIMESTAMPTZ", "Time of the last post."),
        Column("posts", "INTEGER", "Posts in the cluster."),
        Column("authors", "INTEGER", "Distinct authors in the cluster."),
        Column("entropy_bits", "DOUBLE", "Location entropy: high where many authors post equally."),
        Column("post_ids", "VARCHAR[]", "The posts in the cluster."),
    ),
    key=("slot", "cluster_id"),
)

BURST_KEYWORDS = Table(
    "warehouse",
    "burst_keywords",
    "Terms that are unusual both for a cluster's place and for its slot.",
    (
        SLOT,
        CLUSTER_ID,
        KEYWORD,
        Column("occurrences", "INTEGER", "Times that the cluster's posts use it."),
        Column("temporal_idf", "DOUBLE", "High if earlier slots seldom had it at this place."),
        Column("spatial_idf", "DOUBLE", "High if few other clusters of the slot have it."),
    ),
    key=("slot", "cluster_id", "keyword"),
)

EVENT_VECTORS = Table(
    "warehouse",
    "event_vectors",
    "Each event's keywords with their TF-IDF weights.",
    (
        SLOT,
        CLUSTER_ID,
        KEYWORD,
        Column("idf", "DOUBLE", "Smoothed inverse document frequency over geotagged posts."),
        Column("weight", "DOUBLE", "TF-IDF weight in the event."),
    ),
    key=("slot", "cluster_id", "keyword"),
)

EVENTS = Table(
    "warehouse",
    "events",
    "One row for each happening, across slots and days, from geotags and confident geocodes. Private.",
    (
        Column("event_id", "INTEGER", "Rank by score, from 1. It changes when the table is refreshed."),
        Column("start", "TIMESTAMP", "Local time of the first post."),
        Column("end", "TIMESTAMP", "Local time of the last post."),
        Column("first_slot", "TIMESTAMP", "The slot of the first post."),
        Column("last_slot", "TIMESTAMP", "The slot of the last post."),
        *position("the middle of its crowd"),
        Column("radius_m", "DOUBLE", "Radius around it that holds nine posts in ten."),
        Column("place_name", "VARCHAR", "What a person would call the spot, if anything names it.", nullable=True),
        Column("keywords", "VARCHAR[]", "What its authors said that others seldom do, most telling first."),
        Column("authors", "INTEGER", "Distinct authors."),
        Column("geotag_authors", "INTEGER", "Those of them with a geotag there. The rest were geocoded."),
        Column("usual_authors", "DOUBLE", "Authors to be expected at that place, on those weekdays and hours."),
        Column("posts", "INTEGER", "Posts."),
        Column("score", "DOUBLE", "How unusual it is: at 6, chance gives such a crowd about once in a million."),
    ),
    key=("event_id",),
)

TABLES = (NOT_PLACES, SEEDS, CLUSTERS, BURST_KEYWORDS, EVENT_VECTORS, EVENTS)

POINTS_PER_DEGREE = 10_000


def point_of(lat: str, lon: str) -> str:
    """SQL, for DuckDB and Polars alike, that numbers positions: those within the same 11 m square are one point."""
    row, column = (f"CAST(floor({angle} * {POINTS_PER_DEGREE} + 0.5) AS BIGINT)" for angle in (lat, lon))
    return f"({row} * {1000 * POINTS_PER_DEGREE} + {column})"


def not_place_keys(lat: str, lon: str) -> dict[str, str]:
    """For each column of `not_places` that can list a post, the SQL that gives the post's value."""
    return {"point": point_of(lat, lon), "user_id": "user_id"}


def is_not_place(lat: str, lon: str) -> str:
    """SQL, never NULL: the post is on a town tag or by a bot. For readers that look across slots."""
    tests = (f"{key} IN (SELECT {name} FROM not_places)" for name, key in not_place_keys(lat, lon).items())
    return f"coalesce({' OR '.join(tests)}, false)"


IS_PLACE = f"({IS_GEOTAG} AND NOT {is_not_place(LAT, LON)})"
