"""What the staged notices withdraw."""

from pgent_lib.catalog.posts import SCRUB
from pgent_lib.core.session import Session

WITHDRAWALS = "SELECT kind, user_id, post_id FROM arrived_notices WHERE kind IN ('delete', 'scrub_geo', 'forget')"

_KNOWN = "(SELECT post_id, user_id FROM posts UNION ALL SELECT post_id, user_id FROM arrivals)"


def resolve(session: Session) -> None:
    """Turn those that need to know the posts into WITHDRAWALS."""
    kinds = {kind for (kind,) in session.rows("SELECT DISTINCT kind FROM arrived_notices")}
    if "private" in kinds:  # one export may have it as public, or an earlier version may have stored it
        session.execute(
            f"""INSERT INTO arrived_notices BY NAME
            SELECT 'delete' AS kind, known.post_id FROM {_KNOWN} AS known SEMI JOIN (
                SELECT unnest([post_id, former_post_id]) AS post_id, user_id, former_user_id
                FROM arrived_notices WHERE kind = 'private'
            ) AS private ON private.post_id = known.post_id AND known.user_id IN (private.user_id, former_user_id)"""
        )
    if any(kind.startswith("batch_") for kind in kinds):
        _resolve_batches(session)


def _resolve_batches(session: Session) -> None:
    """A batch's ids are all of posts or all of accounts, and it does not say which. The known ones tell. If none is
    known, each is withdrawn as both, which costs nothing since X gives no post an account's id."""
    session.execute(
        f"""INSERT INTO arrived_notices BY NAME
        WITH batch AS (SELECT *, kind[7:] AS asked FROM arrived_notices WHERE starts_with(kind, 'batch_')),
        votes AS (
            SELECT part, count_if(post_id IN (SELECT post_id FROM {_KNOWN})) AS posts,
                count_if(post_id IN (SELECT user_id FROM {_KNOWN})) AS accounts, max(length(post_id)) <= 11 AS is_short
            FROM batch GROUP BY part
        ), judged AS (
            SELECT *, posts + accounts = 0 AS is_unknown, accounts + is_short::INT > posts AS of_accounts
            FROM batch JOIN votes USING (part)
        )
        SELECT asked AS kind, post_id FROM judged WHERE is_unknown OR NOT of_accounts
        UNION ALL BY NAME
        SELECT if(asked = 'delete', 'forget', asked) AS kind, post_id AS user_id FROM judged
        WHERE is_unknown OR of_accounts"""
    )


def obey(session: Session) -> None:
    """Take what they withdraw out of the arrivals. A home keeps them for good instead, as tombstones."""
    session.execute(
        f"""CREATE OR REPLACE TEMP VIEW withdrawals AS {WITHDRAWALS};
        DELETE FROM arrivals WHERE post_id IN (SELECT post_id FROM withdrawals WHERE kind = 'delete')
            OR user_id IN (SELECT user_id FROM withdrawals WHERE kind = 'forget');
        UPDATE arrivals SET {SCRUB} WHERE post_id IN (
            SELECT post_id FROM withdrawals WHERE kind = 'scrub_geo' AND user_id IS NULL
            UNION SELECT post.post_id FROM arrivals AS post JOIN withdrawals AS up_to USING (user_id)
            WHERE kind = 'scrub_geo' AND coalesce(
                (length(post.post_id), post.post_id) <= (length(up_to.post_id), up_to.post_id), true
            )
        )"""
    )
