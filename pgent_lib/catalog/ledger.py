"""What was released and charged. Rows are only added, until they are withdrawn."""

from pgent_lib.catalog.table import POST_ID, SLOT, USER_ID, WEEK, Column, Table, position

EDITION = Column("edition", "INTEGER", "1, then one more each time that the slot is released again.")
PLACE = Column("place", "INTEGER", "Number on the slot's menu; 0 is `unknown`.")
COST = Column("cost", "BIGINT", "Epsilon, in millionths.")
PLACES = Column("places", "INTEGER", "Places on the menu, `unknown` aside.")
KEEP_PROBABILITY = Column(
    "keep_probability", "DOUBLE", "Chance that a draw is the true label. The other outcomes share the rest equally."
)

RELEASES = Table(
    "ledger",
    "releases",
    "The terms of each slot's release of posts. Rows with edition 0 released nothing.",
    (
        SLOT,
        EDITION,
        COST,
        PLACES,
        KEEP_PROBABILITY,
        Column("fingerprint", "VARCHAR", "Fingerprint of the geocodes at the time."),
    ),
    key=("slot", "edition"),
)

MENUS = Table(
    "ledger",
    "menus",
    "The places that each release may name: crowded points of a 0.001 degree grid, chosen from geotagged posts alone.",
    (SLOT, EDITION, PLACE, *position("the place")),
    key=("slot", "edition", "place"),
)

DRAWS = Table(
    "ledger",
    "draws",
    "The randomised outcome for each author and release. The true label is not kept.",
    (SLOT, EDITION, USER_ID, PLACE),
    key=("slot", "edition", "user_id"),
)

RELEASED_POSTS = Table(
    "ledger", "released_posts", "The posts that share each draw.", (POST_ID, SLOT, USER_ID), key=("post_id",)
)

LEFT_OUT = Table(
    "ledger",
    "left_out",
    "How many of a released slot's authors have no draw. The row with the highest revision holds.",
    (SLOT, Column("revision", "INTEGER", "The ledger's revision."), Column("authors", "INTEGER", "Authors left out.")),
    key=("slot", "revision"),
)

CHARGES = Table(
    "ledger",
    "charges",
    "Every charge to a person's weekly budget. A forgotten person's stay, under a keyed hash of their id.",
    (
        USER_ID,
        WEEK,
        COST,
        Column("purpose", "VARCHAR", "What was released."),
        Column("weeks", "INTEGER", "The cost counts against this many weeks from `week`, and once against a lifetime."),
    ),
)

DISCLOSURES = Table(
    "ledger",
    "disclosures",
    "Each act of releasing, in the words of its preview.",
    (
        Column("released_at", "TIMESTAMPTZ", "When. NULL if version 0.1.0 made it.", nullable=True),
        Column("subject", "VARCHAR", "What was released."),
        Column("file", "VARCHAR", "`restricted` or `public`."),
        Column("protects", "VARCHAR", "The protected unit."),
        Column("first_slot", "TIMESTAMP", "Local start of the first period."),
        Column("last_slot", "TIMESTAMP", "Local start of the last period's last slot."),
        Column("periods", "INTEGER", "How many periods."),
        Column("cost", "BIGINT", "Epsilon in millionths: of the whole release for `author`, else of one period."),
        Column("guarantee", "VARCHAR", "`author`, `contributor`, `slot`, or `period` for old counts and maps."),
        Column("inputs", "VARCHAR", "For `author`: its public inputs, in words.", nullable=True),
    ),
)

ALIASES = Table(
    "ledger",
    "aliases",
    "Other names of people who were charged, so that one person under two ids has one budget.",
    (USER_ID, Column("alias", "VARCHAR", "A handle, or their id in another export, in lower case.")),
    key=("user_id", "alias"),
)

TOMBSTONES = Table(
    "ledger",
    "tombstones",
    "Withdrawals. They keep a person or post out of every later ingest, without naming them.",
    (
        Column("kind", "VARCHAR", "`forget`, `delete` or `scrub_geo`."),
        Column("seal", "VARCHAR", "A keyed hash of the author's id or handle, or of the post's id."),
        Column("up_to", "VARCHAR", "The last of an author's posts whose geotag is scrubbed.", nullable=True),
    ),
)

TABLES = (RELEASES, MENUS, DRAWS, RELEASED_POSTS, LEFT_OUT, CHARGES, DISCLOSURES, ALIASES, TOMBSTONES)
