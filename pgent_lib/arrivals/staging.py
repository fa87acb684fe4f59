"""Files read into the temporary tables `arrivals`, `arrived_rejects` and `arrived_notices`, beside `posts`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
import pyarrow as pa

from pgent_lib.catalog.posts import REJECTED_ROWS
from pgent_lib.catalog.table import Column
from pgent_lib.core.session import Session
from pgent_lib.reading.many import Reader
from pgent_lib.reading.posts import NOTICE_COLUMNS, POST_COLUMNS
from pgent_lib.reading.sources import Source

MADE = "made-"  # starts each id that we make

_PART = Column("part", "INTEGER", "Number of its file or archive member, in the order of reading.")
_TABLES = {
    "arrivals": (*POST_COLUMNS, _PART, Column("geo_scrubbed", "BOOLEAN DEFAULT false", "As in posts.")),
    "arrived_rejects": (*REJECTED_ROWS.columns, _PART),
    "arrived_notices": (*NOTICE_COLUMNS, _PART),
}
_NOTES = {
    "arrived_notices WHERE kind = 'private'": (
        "Posts that were never public, such as a protected account's or direct messages, were not stored."
    ),
    "arrivals WHERE post_id IS NULL": (
        "Posts without an id were given one, made from the author and the time. If a column does hold their ids, "
        "name it with --set reading.post_id_column=NAME."
    ),
}


@dataclass
class Arrivals:
    """Files are known by their place in the list that was staged. The table `parts` gives each part's `file`."""

    session: Session
    reader: Reader
    refusals: dict[int, str] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)

    def stage(
        self, files: Sequence[Path | Source], optional: set[int], on_progress: Callable[[int], None] = lambda file: None
    ) -> None:
        """Not in a transaction, which would keep every batch in memory. `optional` files need not be of posts."""
        session, reader = self.session, self.reader
        self.names = [file.name if isinstance(file, Source) else str(file) for file in files]
        for table, columns in _TABLES.items():
            session.execute(
                f"CREATE OR REPLACE TEMP TABLE {table} ({', '.join(f'{c.name} {c.type}' for c in columns)})"
            )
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
        for shown_by, note in _NOTES.items():
            for (part,) in session.rows(f"SELECT DISTINCT part FROM {shown_by}"):
                reader.parts[part].notes = [*reader.parts[part].notes, note]
        _make_ids(session)
        _drop_corners(session)

    def refuse(self, messages: dict[int, str]) -> None:
        """A refused file's notices stay, since a withdrawal holds whatever else is wrong with its file."""
        self.refusals |= messages
        self._drop_parts([number for number, part in enumerate(self.reader.parts) if part.file in messages])

    def notes(self) -> list[tuple[str, str]]:
        """Each with the name of its file or member."""
        return [(part.name, note) for part in self.reader.parts if part.file not in self.refusals for note in part.told]

    def close(self) -> None:
        self.session.execute("; ".join(f"DROP TABLE IF EXISTS {t}" for t in (*_TABLES, "parts", "renamed", "copies")))
        pa.default_memory_pool().release_unused()  # the readers' buffers

    def _drop_parts(self, parts: list[int]) -> None:
        for table in ("arrivals", "arrived_rejects") if parts else ():
            self.session.execute(f"DELETE FROM {table} WHERE part IN (SELECT unnest($parts))", parts=parts)


def _make_ids(session: Session) -> None:
    """From the time as it is written, so that correcting its zone makes no second post. Never from the text, which an
    id would then give away."""
    session.execute(
        f"""UPDATE arrivals SET post_id = made.id FROM (
            SELECT rowid AS row, '{MADE}' || left(md5(concat_ws(' ', user_id, epoch_us(written_at),
                row_number() OVER (PARTITION BY part, user_id, written_at ORDER BY rowid))), 20) AS id
            FROM arrivals WHERE post_id IS NULL
        ) AS made WHERE arrivals.rowid = made.row"""
    )


def _drop_corners(session: Session) -> None:
    """Of the points that snscrape gives a place's posts, one may be the south-west corner of its box: the only one,
    or one that is repeated. A venue's box is a point, so its corner is its position."""
    session.execute(
        """UPDATE arrivals SET lat = NULL, lon = NULL, venue_lat = if(tag_kind = 'venue', corners.lat, NULL),
            venue_lon = if(tag_kind = 'venue', corners.lon, NULL)
        FROM (
            FROM (
                SELECT corner_of, lat, lon, count(DISTINCT post_id) AS posts, count(*) OVER place AS points,
                    lat = min(lat) OVER place AND lon = min(lon) OVER place AS is_south_west
                FROM arrivals WHERE corner_of IS NOT NULL GROUP BY corner_of, lat, lon
                WINDOW place AS (PARTITION BY corner_of)
            ) WHERE posts > 1 OR points = 1
            QUALIFY row_number() OVER (PARTITION BY corner_of ORDER BY is_south_west DESC, posts DESC, lat, lon) = 1
        ) AS corners
        WHERE (arrivals.corner_of, arrivals.lat, arrivals.lon) = (corners.corner_of, corners.lat, corners.lon)"""
    )
