"""Posts, and notices that withdraw posts, from a file of any known format."""

import datetime as dt
import logging
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from pgent_lib.catalog import posts as catalog
from pgent_lib.reading.cells import read_cells
from pgent_lib.reading.columns import POSTS
from pgent_lib.reading.limits import MB
from pgent_lib.reading.rejection import Tally, read_sources
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import Source
from pgent_lib.reading.values.ids import parse_ids
from pgent_lib.reading.values.parsed import as_text, is_absent, mend
from pgent_lib.reading.values.places import Places
from pgent_lib.reading.values.tags import parse_tags
from pgent_lib.reading.values.text import parse_app, parse_text
from pgent_lib.reading.values.times import Times

EARLIEST = dt.datetime(2000, 1, 1, tzinfo=dt.UTC)
UNKNOWN_OWNER = "archive-owner"

_SCHEMA = {name: dtype for name, dtype in catalog.POSTS.schema().items() if name in catalog.READ}


class Batch(NamedTuple):
    posts: pl.DataFrame  # pgent_lib.posts.SCHEMA without `slot`; a post may come more than once
    rejected: pl.DataFrame  # file, line, reason
    notices: pl.DataFrame  # kind ("delete" or "scrub_geo"), user_id (a deletion may lack it), post_id


def read_posts(path: str | Path, settings: ReadingSettings) -> Iterator[Batch]:
    """Memory does not grow with the file. A fault of the whole file raises PgentError, maybe after some batches."""
    return read_sources(path, "posts", settings, _batches)


def _batches(source: Source, settings: ReadingSettings) -> Iterator[Batch]:
    owner = _archive_owner(source)
    read = partial(read_cells, source, POSTS.without("user_id") if owner else POSTS, settings)
    times = Times(settings, EARLIEST, needs_clock=True, read_again=read)
    places, tally = Places(chosen_by_user=bool(settings.lat_column)), Tally(source.name)
    for cells in read():
        rows, faults = _parse(cells.with_columns(**owner), times, places)
        rows, rejected = tally.split(rows, cells, faults)
        is_post = rows["kind"] == "post"
        posts = rows if is_post.all() else rows.filter(is_post)
        yield Batch(
            posts.select(catalog.READ),
            rejected,
            rows.filter(pl.col("kind").is_in(["delete", "scrub_geo", "forget"])).select("kind", "user_id", "post_id"),
        )
        if tally.is_hopeless:
            break
    places.check()
    tally.check()
    if times.has_zoneless and settings.timezone == "UTC":
        logging.getLogger("pgent").warning(
            "%s has times without a zone, which are read as UTC. If they are local, read the file again with "
            "--set reading.timezone=ZONE before anything is released.",
            source.name,
        )


def _parse(cells: pl.DataFrame, times: Times, places: Places) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    kind = cells["kind"].cast(pl.String).fill_null("post").replace({"batch_delete": "delete"})
    post_id, post_id_faults = parse_ids(cells["post_id"], "post id")
    authors, user_name = _authors(cells)
    user_id, user_id_faults = parse_ids(authors, "author id")
    is_guarded = post_id.str.starts_with("x") & (
        post_id.str.len_bytes() > 15
    )  # rtweet's x before each id keeps spreadsheets off it
    post_id, user_id = (
        mend(ids, is_guarded, lambda ids: ids.str.replace(r"^x(\d+)$", "$1")) for ids in (post_id, user_id)
    )
    created_at, time_faults = times.parse(cells)
    lat, lon, place_faults = places.parse(cells)
    text = parse_text(cells)
    is_post, needs_author = kind == "post", kind.is_in(["post", "forget", "scrub_geo"])
    faults = (
        {reason: mask & ~kind.is_in(["forget", "nothing"]) for reason, mask in post_id_faults.items()}
        | {reason: mask & needs_author for reason, mask in user_id_faults.items()}
        | {reason: mask & is_post for reason, mask in (time_faults | place_faults).items()}
    )
    rows = pl.DataFrame(
        {
            "kind": kind,
            "post_id": post_id,
            "user_id": user_id,
            "user_name": user_name,
            "created_at": created_at,
            "text": text,
            "lat": lat,
            "lon": lon,
            "is_repost": _is_repost(cells, text),
        }
    )
    rows = rows.with_columns(parse_tags(cells)).with_columns(app=parse_app(cells["app"]))
    plain = [name for name in catalog.READ if name not in rows]
    return rows.with_columns(as_text(cells[name]) for name in plain).cast(_SCHEMA, strict=False), faults  # type: ignore[arg-type]


def _authors(cells: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Ids and handles. Where there are no ids, handles serve."""
    if is_absent(cells["user_name"]):
        return cells["user_id"], cells["user_name"].cast(pl.String)
    user = as_text(cells["user_name"])
    is_object = user.str.starts_with("{")  # pandas writes the whole user object into one cell
    handles = mend(
        user, is_object, lambda users: users.str.extract(r"""["'](?:screen_name|username)["']: ?["']([^"']+)""")
    )
    handles = handles.str.strip_prefix("@")
    if not is_absent(cells["user_id"]):
        return cells["user_id"], handles
    return user.str.extract(r"""^\{.*?["']id(?:_str)?["']: ?["']?(\w+)""").fill_null(handles), handles


def _is_repost(cells: pl.DataFrame, text: pl.Series) -> pl.Series:
    """Many exports keep no mark of a retweet but the way that Twitter starts its text."""
    is_repost = text.str.contains(r"^RT @\w+: ")
    if is_absent(cells["repost"]):
        return is_repost
    marks = as_text(cells["repost"]).str.to_lowercase()
    return (~marks.is_in(["false", "f", "no", "n", "0", "0.0"])).fill_null(is_repost)


def _archive_owner(source: Source) -> dict[str, pl.Expr]:
    """A personal archive's posts name no author. That is in account.js, if it lies beside them."""
    with source.open() as stream:
        if b"window.YTD." not in stream.read(32):
            return {}
    account, text = source.beside("account.js"), ""
    if account.is_file():
        with account.open("rb") as file:
            text = file.read(MB).decode(errors="replace")
    values = dict(re.findall(r'"(accountId|username)"\s*:\s*"(\w+)"', text))
    return {"user_id": pl.lit(values.get("accountId", UNKNOWN_OWNER)), "user_name": pl.lit(values.get("username"))}
