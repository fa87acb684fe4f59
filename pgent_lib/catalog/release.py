"""The release of posts, in the restricted file, and both released files' terms. Each is a query over the ledger."""

from dataclasses import replace

from pgent_lib.catalog import ledger
from pgent_lib.catalog.table import MICRO, POST_ID, SLOT, Column, Database, Table, position

# A condition on a row of posts. It never depends on the text or the geocode, so reposts are in.
IS_RELEASABLE = "lat IS NULL AND venue_lat IS NULL AND NOT geo_scrubbed"

# Each author's latest draw for a slot, with the epsilon of all their draws for it.
_LATEST_DRAWS = f"""
    SELECT slot, user_id, max(edition) AS edition, arg_max(place, edition) AS place, sum(cost) / {MICRO} AS epsilon
    FROM ledger.draws JOIN ledger.releases USING (slot, edition) GROUP BY slot, user_id
"""

SANITIZED_GEOCODES = Table(
    "restricted",
    "sanitized_geocodes",
    "A differentially private place for posts without a geotag. One author's posts in a slot share one random draw.",
    (
        POST_ID,
        SLOT,
        *position("the drawn menu place; NULL for `unknown`", nullable=True),
        Column("epsilon", "DOUBLE", "Privacy loss of the author in this slot, over all editions."),
        ledger.EDITION,
    ),
    key=("post_id",),
    source=f"""
        SELECT post_id, slot, lat, lon, epsilon, edition FROM ledger.released_posts
        JOIN ({_LATEST_DRAWS}) USING (slot, user_id)
        LEFT JOIN ledger.menus USING (slot, edition, place) ORDER BY slot, post_id
    """,
)

RELEASES = Table(
    "restricted",
    "releases",
    "How each slot's rows were randomised.",
    (
        SLOT,
        ledger.EDITION,
        Column("epsilon", "DOUBLE", "Privacy loss of one draw."),
        ledger.PLACES,
        ledger.KEEP_PROBABILITY,
        Column("authors_left_out", "INTEGER", "The slot's authors who had no budget or draw left.", nullable=True),
    ),
    key=("slot", "edition"),
    source=f"""
        SELECT slot, edition, cost / {MICRO} AS epsilon, places, keep_probability, authors_left_out
        FROM ledger.releases LEFT JOIN (
            SELECT slot, arg_max(authors, revision) AS authors_left_out FROM ledger.left_out GROUP BY slot
        ) USING (slot) WHERE edition > 0 ORDER BY ALL
    """,
)

MENUS = replace(ledger.MENUS, database="restricted", source="FROM ledger.menus ORDER BY ALL")

DRAW_COUNTS = Table(
    "restricted",
    "draw_counts",
    "How many authors drew each outcome. It includes the noise; place_counts corrects for that.",
    (SLOT, ledger.EDITION, ledger.PLACE, Column("draws", "BIGINT", "Authors who drew it.")),
    key=("slot", "edition", "place"),
    source=f"""
        SELECT slot, edition, place, count(*) AS draws FROM ({_LATEST_DRAWS})
        SEMI JOIN ledger.released_posts USING (slot, user_id) GROUP BY ALL ORDER BY ALL
    """,
)

PLACE_COUNTS = Table(
    "restricted",
    "place_counts",
    "Unbiased estimates of how many released authors were labelled with each menu place. Noise can make them negative.",
    (
        SLOT,
        *position("the place"),
        Column("authors", "DOUBLE", "Estimated number, among the released authors."),
        Column("standard_error", "DOUBLE", "Standard error from the randomisation."),
        Column("released_share", "DOUBLE", "Share of the slot's authors without a geotag who were released.", True),
        Column("scaled_authors", "DOUBLE", "The estimate for all of them. NULL if nobody was released.", True),
        Column("scaled_error", "DOUBLE", "Its standard error, if those released are like the rest.", True),
    ),
    source="""
        WITH editions AS (
            SELECT slot, edition, keep_probability AS p, (1 - keep_probability) / places AS q,
                coalesce(drawn, 0) AS total, sum(total) OVER (PARTITION BY slot) + authors_left_out AS everyone
            FROM releases LEFT JOIN (SELECT slot, edition, sum(draws) AS drawn FROM draw_counts GROUP BY slot, edition)
                USING (slot, edition)
        ), estimates AS (
            SELECT slot, lat, lon, total, everyone, p, q, (coalesce(draws, 0) - total * q) / (p - q) AS labelled
            FROM menus JOIN editions USING (slot, edition) LEFT JOIN draw_counts USING (slot, edition, place)
        ), places AS (
            SELECT slot, lat, lon, sum(labelled) AS authors, sum(total) / nullif(max(everyone), 0) AS share, sum(
                (least(greatest(labelled, 0), total) * (p * (1 - p) - q * (1 - q)) + total * q * (1 - q))
                / pow(p - q, 2)
            ) AS variance
            FROM estimates GROUP BY slot, lat, lon
        )
        SELECT slot, lat, lon, authors, sqrt(variance), share, authors / nullif(share, 0),
            sqrt(variance + greatest(authors, 1) * (1 - share)) / nullif(share, 0)
        FROM places ORDER BY slot, lat, lon
    """,
    is_view=True,
)

GUARANTEES: dict[Database, Table] = {
    database: Table(
        database,
        "guarantee",
        "What this file protects and how to read it.",
        (Column("statement", "VARCHAR", "One paragraph."),),
    )
    for database in ("restricted", "public")
}

TABLES = (SANITIZED_GEOCODES, RELEASES, MENUS, DRAW_COUNTS, PLACE_COUNTS, *GUARANTEES.values())
