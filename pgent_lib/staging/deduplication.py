"""Remove duplicates among staged and stored posts.

One post may come in several exports and under several ids, and different posts may come under one id.
"""

from pgent_lib.catalog.posts import LACKS_AUTHOR, READ
from pgent_lib.core.session import Session

GENERATED = "made-"  # starts each id that we generate
_ID_IN_USE = "its id belongs to another post, with another author or time"
_NONE_FIXED = "SELECT '' AS post_id, '' AS user_id LIMIT 0"

PLATFORM_ID_LENGTH = 15  # a platform's ids are longer than any that count a file's rows
_IS_PLATFORM_ID = f"length(post_id) >= {PLATFORM_ID_LENGTH}"
# The rank of an id's form: generated, a number, or a URI. A post keeps its highest.
_FORM = f"CASE WHEN starts_with(post_id, '{GENERATED}') THEN 0 WHEN contains(post_id, '://') THEN 2 ELSE 1 END"
_IS_HANDLE = "user_id IS NOT DISTINCT FROM user_name AND former_user_id IS NULL"
# Each column keeps the latest record's value, so that a corrected export corrects it. These are the exceptions.
_BEST = {
    "user_id": f"arg_max(user_id, (NOT {LACKS_AUTHOR}, NOT ({_IS_HANDLE}), version))",
    "text": "arg_max(text, (coalesce(epoch(edited_at), 0), length(text), text))",
    **{axis: f"nullif(arg_max(if(is_centre, 'nan', {axis}), version), 'nan')" for axis in ("lat", "lon")},
    "edited_at": "max(edited_at)",
    "is_repost": "bool_or(is_repost)",
    "geo_scrubbed": "bool_or(geo_scrubbed)",
}
# Pairs of author ids that the duplicates show to be one person's.
OTHER_AUTHOR_IDS = f"""SELECT DISTINCT user_id AS old_id, {_BEST["user_id"]} OVER (PARTITION BY post_id) AS new_id
    FROM duplicates WHERE same QUALIFY old_id != new_id"""


def unify_ids(session: Session, fixed: str = _NONE_FIXED) -> None:
    """Give each post its best known id, and list in the table `renamed` the stored posts that have another.

    `fixed` is a query for the post_id and user_id of posts that must keep their id.
    """
    stored = f"SELECT post_id, user_id, created_at FROM posts UNION ALL BY NAME ({fixed})"
    pairs = f"""SELECT old.post_id AS old_id, new.post_id AS new_id
        FROM staged_posts AS new JOIN ({stored}) AS old ON old.post_id = new.former_post_id
        WHERE old.user_id IN (new.user_id, new.former_user_id, new.user_name)
            AND coalesce(round(epoch(old.created_at) - epoch(new.created_at)) % 900 = 0, true)"""
    if not session.rows("FROM staged_posts WHERE former_post_id IS NOT NULL LIMIT 1"):
        pairs = "SELECT '' AS old_id, '' AS new_id WHERE false"
    both = f"SELECT post_id, user_id, created_at, text, {_FORM} AS form, {_IS_PLATFORM_ID} AS is_platform_id FROM {{}}"
    both = f"({both.format('posts')} UNION ALL {both.format('staged_posts')})"
    if session.rows("FROM staged_posts LIMIT 1") and session.value(f"SELECT min(form) < max(form) FROM {both}"):
        # A short id may be another author's too, so no text decides who holds or frees one.
        both = f"""(FROM {both} WINDOW id AS (PARTITION BY post_id)
            QUALIFY is_platform_id OR min(user_id) OVER id = max(user_id) OVER id)"""
        pairs += f""" UNION SELECT old.post_id, new.post_id FROM {both} AS old JOIN {both} AS new
            USING (user_id, created_at) WHERE old.form < new.form AND (old.text = new.text OR NOT old.is_platform_id)"""
    session.execute(
        f"""CREATE OR REPLACE TEMP TABLE renamed AS
        WITH pairs AS (SELECT DISTINCT *, old_id IN (SELECT post_id FROM ({fixed})) AS is_fixed FROM ({pairs})),
        best AS (SELECT new_id, coalesce(min(old_id) FILTER (is_fixed), new_id) AS best_id FROM pairs GROUP BY new_id)
        SELECT post_id, min(best_id) AS best_id FROM (
            SELECT if(is_fixed, new_id, old_id) AS post_id, best_id FROM pairs JOIN best USING (new_id)
        ) WHERE post_id != best_id GROUP BY post_id"""
    )
    if session.rows("FROM renamed LIMIT 1"):
        session.execute(
            """UPDATE staged_posts SET post_id = best_id FROM renamed
            WHERE staged_posts.post_id = renamed.post_id AND (former_post_id IS NOT NULL OR NOT EXISTS (
                FROM staged_posts AS other WHERE other.former_post_id = renamed.post_id
            ))"""
        )


def find_duplicates(session: Session) -> None:
    """List in the table `duplicates` the posts whose id repeats, and whether each is the `same` as the first.

    Records of one post agree on the time, up to a misread zone or date. They also agree on the author, unless the id is
    a platform's, or one has only the author's id and the other only a handle. Texts are compared only within one
    author's posts, or where a record has no author.
    """
    session.execute(
        f"""CREATE OR REPLACE TEMP TABLE duplicates AS
        WITH stored AS (
            SELECT * EXCLUDE (slot, best_id) REPLACE (coalesce(best_id, post_id) AS post_id), post_id AS stored_id
            FROM posts ANTI JOIN replaced USING (post_id) LEFT JOIN renamed USING (post_id)
        ), repeated AS MATERIALIZED (
            SELECT post_id FROM (
                SELECT post_id FROM staged_posts
                UNION ALL SELECT coalesce(best_id, post_id) AS id FROM posts LEFT JOIN renamed USING (post_id)
                WHERE id IN (SELECT post_id FROM staged_posts)
            ) GROUP BY post_id HAVING count(*) > 1
        )
        SELECT *, row_number() OVER post AS version,
            abs(epoch(created_at) - epoch(first(created_at) OVER post)) AS seconds_apart,
            list_has_any([user_id, former_user_id, lower(user_id), lower(user_name)], first(
                [user_id, former_user_id, lower(user_id), lower(user_name)]
            ) OVER post) AS same_author,
            if({_IS_HANDLE}, 'handle', if(user_name IS NULL, 'id', NULL)) AS has_only,
            coalesce(has_only != first(has_only) OVER post, false) AND seconds_apart < 1 AS may_be_same_author,
            same_author AND NOT {LACKS_AUTHOR} AND (round(seconds_apart) % 900 = 0 OR contains(post_id, '://'))
                AS may_be_same,
            left(text, 20) = left(first(text) OVER post, 20) AS same_text,
            {LACKS_AUTHOR} OR first({LACKS_AUTHOR}) OVER post AS lacks_author,
            CASE WHEN lacks_author AND ({_FORM} = 0 OR NOT {_IS_PLATFORM_ID})
                    THEN same_text AND round(seconds_apart) % 900 = 0
                WHEN seconds_apart < 60 THEN same_author OR may_be_same_author OR {_IS_PLATFORM_ID}
                ELSE (may_be_same OR lacks_author) AND ({_IS_PLATFORM_ID} OR same_text) END AS same
        FROM (
            SELECT -1 AS part, -1 AS row, * FROM stored SEMI JOIN repeated USING (post_id)
            UNION ALL BY NAME SELECT staged_posts.rowid AS row, * FROM staged_posts SEMI JOIN repeated USING (post_id)
        ) WINDOW post AS (PARTITION BY post_id ORDER BY part, row)"""
    )


def id_conflicts(session: Session) -> dict[int, str]:
    """The refusal for each file most of whose ids belong to other posts."""
    files = session.rows(
        """SELECT file, clashes FROM (
            SELECT file, count(*) AS clashes FROM duplicates JOIN parts USING (part)
            WHERE NOT (same OR may_be_same) GROUP BY file
        ) JOIN (SELECT file, count(*) AS posts FROM staged_posts JOIN parts USING (part) GROUP BY file) USING (file)
        WHERE 2 * clashes > posts ORDER BY file"""
    )
    return {
        file: f"{count:,} posts have ids that belong to other posts, so none is loaded. Give every post its own id, "
        "name the right columns with reading.post_id_column and reading.user_id_column, or "
        "remove the column to have ids made."
        for file, count in files
    }


def merge_duplicates(session: Session) -> int:
    """Leave one staged row for each post, and delete its stored row. Returns the number of records that went."""
    if replaced := session.value("SELECT count(*) FROM replaced"):
        session.execute("DELETE FROM posts WHERE post_id IN (SELECT post_id FROM replaced)")
    if duplicates := session.value("SELECT count(*) FROM duplicates"):
        columns = (f"{_BEST.get(name, f'arg_max({name}, version)')} AS {name}" for name in (*READ, "geo_scrubbed"))
        session.execute(
            f"""INSERT INTO staged_rejects BY NAME
            SELECT part, name AS file, line, '{_ID_IN_USE}' AS reason
                FROM duplicates JOIN parts USING (part) WHERE NOT same;
            DELETE FROM posts WHERE post_id IN (SELECT stored_id FROM duplicates WHERE same);
            DELETE FROM staged_posts WHERE post_id IN (SELECT post_id FROM duplicates);
            INSERT INTO staged_posts BY NAME SELECT {", ".join(columns)}
                FROM duplicates WHERE same GROUP BY duplicates.post_id"""
        )
    return duplicates + replaced
