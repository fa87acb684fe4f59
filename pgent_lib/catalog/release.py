"""The public file. Every table is a query over the ledger, so nothing else can reach it."""

from dataclasses import replace

from pgent_lib.catalog import ledger
from pgent_lib.catalog.table import MICRO, POST_ID, SLOT, Column, Table, position, quoted

GUARANTEE = (
    "Who posted when, and the posts that their authors geotagged, count as public. Given those, whatever an author "
    "wrote and whichever history was used to place them, the probability of anything in this file changes by at most a "
    "factor e^epsilon for each slot or map in which the author is released. A sensor map gives the same bound for "
    "adding or removing a contributor. No one is charged more than weekly_budget, in the table meta, in any week.",
    "Each row of sanitized_geocodes is a random draw: the estimated place with the slot's keep_probability, otherwise "
    "another outcome of the slot's menu. The estimate itself is often wrong. No row is evidence of where a person was.",
    "Counting the rows of sanitized_geocodes misleads, since noise adds to every place. Use place_counts.",
)

# The table `surviving`, made for each build: every post that stands,
# with its author's latest draw for the slot and the epsilon of all such draws.
SURVIVING = f"""
    SELECT * FROM (FROM ledger.released_posts AS post ANTI JOIN {ledger.SCRUBS} WHERE NOT {ledger.IS_ERASED})
    JOIN (
        SELECT slot, user_id, max(edition) AS edition, arg_max(place, edition) AS place, sum(cost) / {MICRO} AS epsilon
        FROM ledger.draws JOIN ledger.releases USING (slot, edition) GROUP BY slot, user_id
    ) USING (slot, user_id)
"""

SANITIZED_GEOCODES = Table(
    "public",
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
    source="""
        SELECT post_id, slot, lat, lon, epsilon, edition
        FROM surviving LEFT JOIN ledger.menus USING (slot, edition, place) ORDER BY slot, post_id
    """,
)

RELEASES = Table(
    "public",
    "releases",
    "How each slot's rows were randomised.",
    (
        SLOT,
        ledger.EDITION,
        Column("epsilon", "DOUBLE", "Privacy loss of one draw."),
        ledger.PLACES,
        ledger.KEEP_PROBABILITY,
    ),
    key=("slot", "edition"),
    source=f"""
        SELECT slot, edition, cost / {MICRO} AS epsilon, places, keep_probability
        FROM ledger.releases WHERE edition > 0 ORDER BY ALL
    """,
)

MENUS = replace(ledger.MENUS, database="public", source="FROM ledger.menus ORDER BY ALL")

DRAW_COUNTS = Table(
    "public",
    "draw_counts",
    "How many authors drew each outcome. It includes the noise; place_counts corrects for that.",
    (SLOT, ledger.EDITION, ledger.PLACE, Column("draws", "BIGINT", "Authors who drew it.")),
    key=("slot", "edition", "place"),
    source="SELECT slot, edition, place, count(DISTINCT user_id) AS draws FROM surviving GROUP BY ALL ORDER BY ALL",
)

PLACE_COUNTS = Table(
    "public",
    "place_counts",
    "Unbiased estimates of how many released authors were labelled with each menu place. Noise can make them negative.",
    (
        SLOT,
        *position("the place"),
        Column("authors", "DOUBLE", "Estimated number of authors."),
        Column("standard_error", "DOUBLE", "Standard error from the randomisation."),
    ),
    source="""
        SELECT slot, lat, lon, sum(authors), sqrt(sum(
            (least(greatest(authors, 0), total) * (p * (1 - p) - q * (1 - q)) + total * q * (1 - q)) / pow(p - q, 2)
        ))
        FROM (
            SELECT slot, lat, lon, total, p, q, (coalesce(draws, 0) - total * q) / (p - q) AS authors
            FROM menus
            JOIN (SELECT slot, edition, keep_probability AS p, (1 - keep_probability) / places AS q FROM releases)
                USING (slot, edition)
            JOIN (SELECT slot, edition, sum(draws) AS total FROM draw_counts GROUP BY slot, edition)
                USING (slot, edition)
            LEFT JOIN draw_counts USING (slot, edition, place)
        )
        GROUP BY slot, lat, lon
    """,
    is_view=True,
)

ABOUT = Table(
    "public",
    "guarantee",
    "What this file protects and how to read it.",
    (Column("statement", "VARCHAR", "One paragraph."),),
    source=f"SELECT unnest([{', '.join(map(quoted, GUARANTEE))}]) AS statement",
)

TABLES = (SANITIZED_GEOCODES, RELEASES, MENUS, DRAW_COUNTS, PLACE_COUNTS, ABOUT)
