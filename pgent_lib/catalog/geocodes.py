"""The private estimates."""

from pgent_lib.catalog.table import POST_ID, SLOT, WEEK, Column, Table, position

MATCHER_MODELS = Table(
    "warehouse",
    "matcher_models",
    "What the matcher learned from the geotags before the week. All slots of a week share it.",
    (
        SLOT,
        WEEK,
        Column("model", "VARCHAR", "The fitted model, as JSON."),
        Column("rehearsed_posts", "INTEGER", "Geotagged posts that were hidden and guessed to fit it."),
    ),
    key=("slot",),
)

_GUESS = (
    POST_ID,
    SLOT,
    *position("the best guess"),
    Column(
        "confidence",
        "DOUBLE",
        "Ranker: the probability of being within 500 m. Paper's matcher: a score that only ranks.",
        within=(0, 1),
    ),
    Column("place_name", "VARCHAR", "The place there that the post names, else what people call the spot.", True),
)

GEOCODES = Table(
    "warehouse",
    "geocodes",
    "The best guess for each post without a geotag, however unsure. Private: never hand it out.",
    (
        *_GUESS,
        Column("above_threshold", "BOOLEAN", "Paper's matcher: passes the dynamic threshold.", nullable=True),
        Column("candidate_lats", "FLOAT[]", "Latitudes of the best few places, best first."),
        Column("candidate_lons", "FLOAT[]", "Their longitudes."),
        Column("candidate_probabilities", "FLOAT[]", "Their probabilities."),
    ),
    key=("post_id",),
)
CANDIDATES = ("candidate_lats", "candidate_lons", "candidate_probabilities")

CONFIDENT_GEOCODES = Table(
    "warehouse",
    "confident_geocodes",
    "The geocodes worth using: confidence of at least `matching.min_confidence`, or above the paper's threshold.",
    _GUESS,
    source="""
        SELECT post_id, slot, lat, lon, confidence, place_name FROM geocodes
        WHERE coalesce(above_threshold, confidence >= (SELECT "value"::DOUBLE FROM meta WHERE "key" = 'min_confidence'))
    """,
    is_view=True,
)

ALPHA_SET_GEOCODES = Table(
    "warehouse",
    "alpha_set_geocodes",
    "Draws of the paper's alpha-set mechanism, for comparison. Not differentially private: never hand it out.",
    (POST_ID, SLOT, *position("the drawn candidate"), Column("set_size", "INTEGER", "Candidates in the alpha-set.")),
    key=("post_id",),
)

TABLES = (MATCHER_MODELS, GEOCODES, CONFIDENT_GEOCODES, ALPHA_SET_GEOCODES)
