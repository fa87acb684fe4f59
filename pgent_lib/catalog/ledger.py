"""What was released and charged. Rows are only ever added."""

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
    "The terms of each slot's release. Edition 0 records a slot whose menu was empty.",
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

CHARGES = Table(
    "ledger",
    "charges",
    "Every charge to an author's or contributor's budget.",
    (USER_ID, WEEK, COST, Column("purpose", "VARCHAR", "What was released.")),
)

TOMBSTONES = Table(
    "ledger",
    "tombstones",
    "Withdrawals, applied at every ingest and every publication.",
    (
        Column("kind", "VARCHAR", "`forget`, `delete` or `scrub_geo`."),
        Column("user_id", "VARCHAR", "The author.", nullable=True),
        Column("post_id", "VARCHAR", "The deleted post, or the last post whose geotag is scrubbed.", nullable=True),
    ),
)

TABLES = (RELEASES, MENUS, DRAWS, RELEASED_POSTS, CHARGES, TOMBSTONES)

FORGOTTEN = "SELECT user_id FROM ledger.tombstones WHERE kind = 'forget'"

# A condition on, and a join to, a row `post` that has post_id and user_id.
IS_ERASED = f"""(
    post.user_id IN ({FORGOTTEN})
    OR post.post_id IN (SELECT post_id FROM ledger.tombstones WHERE kind = 'delete' AND post_id IS NOT NULL)
)"""
# Ids grow with time, so a longer one is a later one.
SCRUBS = """ledger.tombstones AS scrub ON scrub.kind = 'scrub_geo' AND scrub.user_id = post.user_id AND (
    scrub.post_id IS NULL OR (length(post.post_id), post.post_id) <= (length(scrub.post_id), scrub.post_id)
)"""
