"""Stage posts from many files in temporary tables, apply their notices, and refuse files that do not fit the city.

The tables are `staged_posts`, `staged_rejects` and `staged_notices`. The table `parts` gives each row's `part` its
`file`, which is an index into the list of files.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import duckdb
import polars as pl
import pyarrow as pa

from pgent_lib.catalog.posts import LACKS_AUTHOR, OWN_AUTHOR, POSTS, READ, REJECTED_ROWS, SCRUB
from pgent_lib.catalog.table import Column
from pgent_lib.core.errors import PgentError
from pgent_lib.core.session import Session, in_box
from pgent_lib.places.city import complete_city, looks_swapped
from pgent_lib.places.city_lookup import AUTHOR_AND_CELL, located_in
from pgent_lib.reading.coordinates import HOW_TO_SWAP
from pgent_lib.reading.files import summarize_notes
from pgent_lib.reading.post_reader import NOTICE_COLUMNS, POST_COLUMNS, PostReader, files_of
from pgent_lib.reading.sources import Source
from pgent_lib.reading.timestamps import zone_ambiguity
from pgent_lib.settings import CitySettings, Settings
from pgent_lib.staging import deduplication

_PART = Column("part", "INTEGER", "Number of its file or archive member, in the order of reading.")
_TABLES = {
    "staged_posts": (*POST_COLUMNS, _PART, Column("geo_scrubbed", "BOOLEAN DEFAULT false", "As in posts.")),
    "staged_rejects": (*REJECTED_ROWS.columns, _PART),
    "staged_notices": (*NOTICE_COLUMNS, _PART),
}
_NOTES = {
    "staged_notices WHERE kind = 'private'": (
        "Posts that were deleted or never public, such as a protected account's or direct messages, were not stored."
    ),
    "staged_posts WHERE post_id IS NULL": "Posts without an id were given one, made from the author and the time. {}",
}
WITHDRAWALS = "SELECT kind, user_id, post_id FROM staged_notices WHERE kind IN ('delete', 'scrub_geo', 'forget')"
_KNOWN = "(SELECT post_id, user_id FROM posts UNION ALL SELECT post_id, user_id FROM staged_posts)"
MANY_GEOTAGS = 50  # geotags that are too many to be a few travellers


@dataclass
class StagedPosts:
    """The staged files of one command, and the refusals among them."""

    session: Session
    reader: PostReader
    refusals: dict[int, str] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)

    def stage(
        self, files: Sequence[Path | Source], optional: set[int], on_progress: Callable[[int], None] = lambda file: None
    ) -> None:
        """Read the files. `optional` ones need not hold posts. A transaction around this would keep all in memory."""
        session, reader = self.session, self.reader
        self.names = [file.name if isinstance(file, Source) else str(file) for file in files]
        for table, columns in _TABLES.items():
            definitions = ", ".join(f"{column.name} {column.type}" for column in columns)
            session.execute(f"CREATE OR REPLACE TEMP TABLE {table} ({definitions})")
        session.execute("CREATE OR REPLACE TEMP TABLE replaced (file INTEGER, post_id VARCHAR)")
        for batch in reader.read(files):
            for table, rows in zip(_TABLES, batch, strict=True):
                if len(rows):
                    filled = rows.select(column.name for column in rows if column.count())
                    session.connection.register("staged", filled.to_arrow(compat_level=pl.CompatLevel.newest()))
                    session.execute(f"INSERT INTO {table} BY NAME FROM staged; DROP VIEW staged")
            on_progress(reader.parts[-1].file)
        session.execute(
            """CREATE OR REPLACE TEMP TABLE parts AS SELECT unnest(range(len($files::INT[]))) AS part,
                unnest($files::INT[]) AS file, unnest($names::VARCHAR[]) AS name""",
            files=[part.file for part in reader.parts],
            names=[part.name for part in reader.parts],
        )
        if not (any(not part.failure for part in reader.parts) or session.rows("FROM posts LIMIT 1")):
            optional = set()  # or nothing would say why the home is empty
        self._drop_parts([number for number, part in enumerate(reader.parts) if part.failure])
        self.refuse(reader.refusals(optional=optional))
        remedy = "If a column does hold their ids, name it with --set reading.post_id_column=NAME."
        if stated := reader.settings.post_id_column:
            remedy = f"There is no column `{stated}`, which reading.post_id_column names."
        for shown_by, note in _NOTES.items():
            for (part,) in session.rows(f"SELECT DISTINCT part FROM {shown_by}"):
                reader.parts[part].notes.add(note.format(remedy))
        _generate_ids(session)
        _drop_corners(session)
        _resolve_notices(session)

    def replace(self, stored: pl.DataFrame) -> None:
        """Let each `file` replace these stored posts, by `post_id`, instead of merging with them, if it loads."""
        failed = [part.file for part in self.reader.parts if part.failure]
        self.session.execute("INSERT INTO replaced FROM stored", stored=stored.filter(~pl.col("file").is_in(failed)))

    def refuse(self, messages: dict[int, str]) -> None:
        """Drop these files' posts. Their notices stay, since a withdrawal holds even if its file is refused."""
        self.refusals |= messages
        self.session.execute("DELETE FROM replaced WHERE file IN (SELECT unnest($files::INT[]))", files=list(messages))
        self._drop_parts([number for number, part in enumerate(self.reader.parts) if part.file in messages])

    def notes(self) -> list[tuple[str, str]]:
        """The notes for the user, each with the name of its file or member."""
        parts = [part for part in self.reader.parts if part.file not in self.refusals]
        return [(part.name, note) for part in parts for note in part.messages]

    def close(self) -> None:
        for table in (*_TABLES, "parts", "replaced", "renamed", "duplicates"):
            self.session.execute(f"DROP TABLE IF EXISTS {table}")
        pa.default_memory_pool().release_unused()  # the readers' buffers

    def _drop_parts(self, parts: list[int]) -> None:
        for table in ("staged_posts", "staged_rejects") if parts else ():
            self.session.execute(f"DELETE FROM {table} WHERE part IN (SELECT unnest($parts))", parts=parts)


def _generate_ids(session: Session) -> None:
    """Give posts without an id one from their author and their time as written, which a corrected zone leaves alone.
    The text is not used, since the id would give it away. A post without an author is its own, and its file's name
    keeps its id apart from that of another file's post at the same time.
    """
    session.execute(
        f"""UPDATE staged_posts SET post_id = made.id FROM (
            SELECT staged_posts.rowid AS row, '{deduplication.GENERATED}' || left(md5(concat_ws(' ',
                coalesce(user_id, parse_filename(name)), epoch_us(written_at),
                row_number() OVER (PARTITION BY part, user_id, written_at ORDER BY staged_posts.rowid))), 20) AS id
            FROM staged_posts JOIN parts USING (part) WHERE post_id IS NULL
        ) AS made WHERE staged_posts.rowid = made.row;
        UPDATE staged_posts SET user_id = '{OWN_AUTHOR}' || post_id WHERE user_id IS NULL"""
    )


def _drop_corners(session: Session) -> None:
    """Remove snscrape's points that are only the south-west corner of their place's box.

    That is a place's only point, or one that is repeated. A venue's box is a point, so its corner is its position.
    """
    session.execute(
        """UPDATE staged_posts AS post SET lat = NULL, lon = NULL,
            venue_lat = if(tag_kind = 'venue', corners.lat, NULL), venue_lon = if(tag_kind = 'venue', corners.lon, NULL)
        FROM (
            FROM (
                SELECT corner_of, lat, lon, count(DISTINCT post_id) AS posts, count(*) OVER place AS points,
                    lat = min(lat) OVER place AND lon = min(lon) OVER place AS is_south_west
                FROM staged_posts WHERE corner_of IS NOT NULL GROUP BY corner_of, lat, lon
                WINDOW place AS (PARTITION BY corner_of)
            ) WHERE posts > 1 OR points = 1
            QUALIFY row_number() OVER (PARTITION BY corner_of ORDER BY is_south_west DESC, posts DESC, lat, lon) = 1
        ) AS corners
        WHERE (post.corner_of, post.lat, post.lon) = (corners.corner_of, corners.lat, corners.lon)"""
    )


def _resolve_notices(session: Session) -> None:
    """Turn the notices whose meaning depends on the known posts into WITHDRAWALS."""
    kinds = {kind for (kind,) in session.rows("SELECT DISTINCT kind FROM staged_notices")}
    if "private" in kinds:  # one export may have it as public, or an earlier version may have stored it
        session.execute(
            f"""INSERT INTO staged_notices BY NAME
            SELECT 'delete' AS kind, known.post_id FROM {_KNOWN} AS known SEMI JOIN (
                SELECT unnest([post_id, former_post_id]) AS post_id, user_id, former_user_id
                FROM staged_notices WHERE kind = 'private'
            ) AS private ON private.post_id = known.post_id AND (
                known.user_id IN (private.user_id, former_user_id, '{OWN_AUTHOR}' || known.post_id)
                OR (private.user_id IS NULL AND length(known.post_id) >= {deduplication.PLATFORM_ID_LENGTH})
            )"""
        )
    if any(kind.startswith("batch_") for kind in kinds):
        _resolve_batches(session)


def _resolve_batches(session: Session) -> None:
    """Resolve X's batch results, whose ids are all of posts or all of accounts, without saying which.

    The known ids tell. If none is known, each is withdrawn as both, since X gives no post an account's id.
    """
    session.execute(
        f"""INSERT INTO staged_notices BY NAME
        WITH batch AS (SELECT *, kind[7:] AS asked FROM staged_notices WHERE starts_with(kind, 'batch_')),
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


def by_authors(user_ids: str) -> str:
    """A condition on a staged post: one of these authors wrote it, as it says itself or as another copy of it does."""
    theirs = f"SELECT post_id FROM staged_posts WHERE user_id IN ({user_ids})"
    return f"(user_id IN ({user_ids}) OR ({LACKS_AUTHOR} AND post_id IN ({theirs})))"


def _apply_withdrawals(session: Session) -> None:
    """Remove what the notices withdraw from the staged posts. A home keeps them as tombstones instead."""
    session.execute(
        f"""CREATE OR REPLACE TEMP VIEW withdrawals AS {WITHDRAWALS};
        DELETE FROM staged_posts WHERE post_id IN (SELECT post_id FROM withdrawals WHERE kind = 'delete')
            OR {by_authors("SELECT user_id FROM withdrawals WHERE kind = 'forget'")};
        UPDATE staged_posts SET {SCRUB} WHERE post_id IN (
            SELECT post_id FROM withdrawals WHERE kind = 'scrub_geo' AND user_id IS NULL
            UNION SELECT post.post_id FROM staged_posts AS post JOIN withdrawals AS up_to USING (user_id)
            WHERE kind = 'scrub_geo' AND coalesce(
                (length(post.post_id), post.post_id) <= (length(up_to.post_id), up_to.post_id), true
            )
        )"""
    )


def validate_files(
    staged: StagedPosts,
    stated: CitySettings,
    before: CitySettings,
    infer_city: Callable[[], CitySettings],
    more: Callable[[CitySettings], dict[int, str]] = lambda city: {},
) -> CitySettings:
    """Refuse files with swapped coordinates, times without a zone or conflicting ids, and list the `duplicates`.

    Returns the city of the files that are left. `before` is the city without any, and `more` gives further refusals.
    """
    session = staged.session
    while True:
        city = infer_city()
        causes = _swapped(session, city, stated, before) or _zoneless(session, city)
        if not causes:
            deduplication.find_duplicates(session)
            causes = more(city) or deduplication.id_conflicts(session)
        if not causes:
            return city
        staged.refuse({file: f"Cannot read {staged.names[file]}: {cause}" for file, cause in causes.items()})


def _zoneless(session: Session, city: CitySettings) -> dict[int, str]:
    """The refusals for times without a zone. Clocks change on the quarter hour, so one time in each is enough."""
    times = session.frame(
        """SELECT DISTINCT file, to_timestamp(epoch_us(created_at) // 900_000_000 * 900) AS time
        FROM staged_posts JOIN parts USING (part) WHERE is_zoneless"""
    )
    by_file = times.partition_by("file", as_dict=True)
    causes = {file: zone_ambiguity(rows["time"], city.timezone) for (file,), rows in by_file.items()}
    return {file: cause for file, cause in causes.items() if cause}


def _swapped(session: Session, city: CitySettings, stated: CitySettings, before: CitySettings) -> dict[int, str]:
    """The refusals for files most of whose geotags lie in the city only when their axes are exchanged."""
    if city.bbox is None or not session.rows("FROM staged_posts WHERE lat IS NOT NULL LIMIT 1"):
        return {}
    box, is_guess = city.bbox, False
    if not (stated.bbox or stated.name):
        if before.bbox and before.bbox != box and not looks_swapped(before.bbox, stated.timezone):
            box = before.bbox
        elif looks_swapped(box, stated.timezone):
            box, is_guess = (box[1], box[0], box[3], box[2]), not stated.timezone
    files = session.rows(
        f"""SELECT file FROM staged_posts JOIN parts USING (part) WHERE lat IS NOT NULL GROUP BY file
        HAVING 2 * count_if({in_box("lon", "lat")} AND NOT {in_box()}) > count(*)
            AND (NOT $is_guess OR count(*) >= {MANY_GEOTAGS} OR bool_or(is_order_assumed))""",
        box=list(box),
        is_guess=is_guess,
    )
    return {
        file: "latitude and longitude look swapped, since most geotags would lie in the city if they changed places. "
        f"{HOW_TO_SWAP} If they are right, give the city's box with --bbox WEST,SOUTH,EAST,NORTH."
        for (file,) in files
    }


class Loaded(NamedTuple):
    posts: pl.DataFrame  # the columns that are READ and `geo_scrubbed`, by time
    rejected: pl.DataFrame  # file, line, reason
    notes: list[str]  # sentences for the user
    lines: pl.DataFrame  # file, line and post_id of each record that gave a post. A frame's rows are lines 1, 2...


def load_posts(inputs: Iterable[str | Path | Source], settings: Settings) -> Loaded:
    """Read files or frames into what `pgent ingest` would store in a new home. A refused file raises PgentError."""
    files, optional = files_of(inputs)
    with duckdb.connect() as connection:
        session, stated = Session(connection), settings.city
        session.execute(POSTS.ddl())
        staged = StagedPosts(session, PostReader(settings.reading, stated.timezone))
        staged.stage(files, optional)
        _apply_withdrawals(session)
        deduplication.unify_ids(session)
        located = f"SELECT DISTINCT {AUTHOR_AND_CELL} FROM ({located_in('staged_posts')})"
        validate_files(staged, stated, CitySettings(), lambda: complete_city(stated, session.frame(located)))
        if staged.refusals:
            raise PgentError("\n".join(staged.refusals.values()))
        lines = session.frame(
            """SELECT name AS file, line, post_id FROM staged_posts JOIN parts USING (part)
            WHERE staged_posts.rowid NOT IN (SELECT row FROM duplicates WHERE NOT same) ORDER BY part, line"""
        )
        deduplication.merge_duplicates(session)
        posts = session.frame(f"SELECT {', '.join(READ)}, geo_scrubbed FROM staged_posts").sort("created_at", "post_id")
        rejected = session.frame(f"SELECT {', '.join(REJECTED_ROWS.names)} FROM staged_rejects ORDER BY part, line")
        notes = summarize_notes(staged.notes())
        if unsigned := posts["user_id"].str.starts_with(OWN_AUTHOR).sum():
            notes.append(f"{unsigned:,} posts have no author, so each counts as its own.")
        return Loaded(posts, rejected, notes, lines)
