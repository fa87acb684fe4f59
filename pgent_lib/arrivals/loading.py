"""Files or frames in, one frame of posts out: what `pgent ingest` would store in a new home."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import duckdb
import polars as pl

from pgent_lib.arrivals import copies, notices
from pgent_lib.arrivals.mistakes import refuse_mistaken
from pgent_lib.arrivals.staging import Arrivals
from pgent_lib.catalog.posts import POSTS, READ, REJECTED_ROWS
from pgent_lib.core.errors import PgentError
from pgent_lib.core.session import Session
from pgent_lib.places.city import complete_city
from pgent_lib.places.located import AUTHOR_AND_CELL, located_in
from pgent_lib.places.settings import CitySettings
from pgent_lib.reading.files import find_files, find_inputs
from pgent_lib.reading.many import Reader
from pgent_lib.reading.notes import grouped
from pgent_lib.reading.sources import Source
from pgent_lib.settings import Settings

Input = str | Path | Source


class Loaded(NamedTuple):
    posts: pl.DataFrame  # the columns that are READ and `geo_scrubbed`, by time
    rejected: pl.DataFrame  # file, line, reason
    notes: list[str]  # sentences for the user
    lines: pl.DataFrame  # file, line and post_id of each record that gave a post. A frame's rows are lines 1, 2...


def load_posts(inputs: Iterable[Input], settings: Settings) -> Loaded:
    """A refused file raises PgentError."""
    inputs = list(inputs)
    found = find_inputs(path for path in inputs if isinstance(path, str | Path))
    files: list[Path | Source] = [*find_files(found)] if found or not inputs else []
    named = set(found)
    optional = {number for number, file in enumerate(files) if file not in named}
    files += [source for source in inputs if isinstance(source, Source)]
    with duckdb.connect() as connection:
        session, stated = Session(connection), settings.city
        session.execute(POSTS.ddl())
        arrivals = Arrivals(session, Reader(settings.reading, stated.timezone))
        arrivals.stage(files, optional)
        notices.resolve(session)
        notices.obey(session)
        copies.unify_ids(session)
        located = f"SELECT DISTINCT {AUTHOR_AND_CELL} FROM ({located_in('arrivals')})"
        refuse_mistaken(arrivals, stated, CitySettings(), lambda: complete_city(stated, session.frame(located)))
        if arrivals.refusals:
            raise PgentError("\n".join(arrivals.refusals.values()))
        lines = session.frame(
            """SELECT name AS file, line, post_id FROM arrivals JOIN parts USING (part)
            WHERE arrivals.rowid NOT IN (SELECT row FROM copies WHERE NOT same) ORDER BY part, line"""
        )
        copies.merge(session)
        posts = session.frame(f"SELECT {', '.join(READ)}, geo_scrubbed FROM arrivals").sort("created_at", "post_id")
        rejected = session.frame(f"SELECT {', '.join(REJECTED_ROWS.names)} FROM arrived_rejects ORDER BY part, line")
        return Loaded(posts, rejected, grouped(arrivals.notes()), lines)
