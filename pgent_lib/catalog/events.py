"""The stages that find local events."""

from pgent_lib.catalog.table import SLOT, WEEK, Column, Table, position

CLUSTER_ID = Column("cluster_id", "INTEGER", "Number of the cluster within its slot.")
KEYWORD = Column("keyword", "VARCHAR", "A noun phrase, hashtag or mention, in lower case.")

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
    "Terms that are unusual both for a cluster's place and for its slot. A cluster with any is an event.",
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

TABLES = (SEEDS, CLUSTERS, BURST_KEYWORDS, EVENT_VECTORS)
