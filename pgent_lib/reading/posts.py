"""Posts, and notices that withdraw posts, from a source of any known format."""

import datetime as dt
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import polars as pl

from pgent_lib.catalog import posts as catalog
from pgent_lib.catalog.table import Column, polars_schema
from pgent_lib.core.errors import PgentError
from pgent_lib.reading.cells import read_cells
from pgent_lib.reading.columns import POSTS
from pgent_lib.reading.packs import Pack
from pgent_lib.reading.rejection import Tally, nothing_in
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import ACCOUNT_FILE, Source
from pgent_lib.reading.values.identity import earlier_versions, parse_identity
from pgent_lib.reading.values.parsed import as_text, is_absent, is_true
from pgent_lib.reading.values.places import Places
from pgent_lib.reading.values.tags import with_tags
from pgent_lib.reading.values.text import parse_app, parse_profile, parse_text
from pgent_lib.reading.values.times import Times

EARLIEST = dt.datetime(2000, 1, 1, tzinfo=dt.UTC)
UNKNOWN_OWNER = "archive-owner"

_LINE = Column("line", "BIGINT", "Where it is in its source.")
POST_COLUMNS = (
    *(column for column in catalog.POSTS.columns if column.name in catalog.READ),
    _LINE,
    Column("former_post_id", "VARCHAR", "Its number in the file or on its server, if that is not its id."),
    Column("former_user_id", "VARCHAR", "Likewise of its author."),
    Column("written_at", "TIMESTAMP", "Its time as written, if it has no id yet."),
    Column("is_zoneless", "BOOLEAN", "Nothing told the zone of its time, which is taken as UTC for now."),
    Column("corner_of", "VARCHAR", "Its place, if its point may be only a corner of that place's box."),
    Column("is_centre", "BOOLEAN", "The file says that its point is only the centre of a place."),
    Column("is_order_assumed", "BOOLEAN", "Nothing told which of its point's two numbers is the latitude."),
)
NOTICE_COLUMNS = (
    Column("kind", "VARCHAR", "`delete`, `scrub_geo`, `forget`, `private`, `nothing`, or a batch's `batch_...`."),
    *(column for column in POST_COLUMNS if column.name in ("user_id", "post_id", "former_post_id", "former_user_id")),
    _LINE,
)
_POST_SCHEMA, _NOTICE_SCHEMA = polars_schema(*POST_COLUMNS), polars_schema(*NOTICE_COLUMNS)
_NEVER_PUBLIC = ["private", "direct", "limited", "followers", "specified"]


class Batch(NamedTuple):
    posts: pl.DataFrame  # POST_COLUMNS; a post may come more than once
    rejected: pl.DataFrame  # file, line, reason
    notices: pl.DataFrame  # NOTICE_COLUMNS


def read_source(source: Source, settings: ReadingSettings, city_zone: str | None = None) -> Iterator[Batch]:
    """Memory does not grow with the source. A fault of the whole raises PgentError, maybe after some batches.

    A pack's members are judged by the caller.
    """
    is_pack = isinstance(source, Pack)
    owner = {} if is_pack else _archive_owner(source)
    read = partial(read_cells, source, POSTS.without("user_id") if owner else POSTS, settings)
    is_several = isinstance(source, Pack) and len(source.members) > 1
    times = Times(source, settings, city_zone, EARLIEST, read_again=_not_for_packs if is_several else read)
    places, tally = Places(settings), Tally(source.name)
    for cells in read():
        cells = cells.with_columns(**owner)
        rows, faults = _parse(cells, times, places)
        rows, rejected = tally.split(rows, cells, faults)
        yield _batch(rows, rejected)
        if tally.is_hopeless and not is_pack:
            break
    places.check()
    if not is_pack:
        check_tally(tally)


def check_tally(tally: Tally) -> None:
    tally.check()
    if not tally.kept:
        raise nothing_in(POSTS.noun)


def _not_for_packs() -> Iterator[pl.DataFrame]:
    raise PgentError("one file's dates must not tell the order of day and month in another's.")


def _parse(cells: pl.DataFrame, times: Times, places: Places) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    kind = _kinds(cells)
    ids, id_faults = parse_identity(cells, kind)
    when, time_faults = times.parse(cells, ids["post_id"])
    where, place_faults = places.parse(cells)
    text = parse_text(cells)
    rows = with_tags(where, cells).with_columns(
        *ids,
        cells["line"],
        kind=kind,
        created_at=when["time"],
        is_zoneless=when["is_zoneless"],
        written_at=pl.when(ids["post_id"].is_null()).then(when["written"]),
        edited_at=times.exact(cells["edited_at"]),
        text=text,
        is_repost=_is_repost(cells, text),
        app=parse_app(cells["app"]),
        profile_location=parse_profile(cells["profile_location"]),
        versions=cells["versions"],
        is_scrubbed=_is_yes(cells["scrubbed"]),
    )
    plain = [as_text(cells[name]) for name in catalog.READ if name not in rows.columns]
    is_post = kind == "post"
    return rows.hstack(plain), id_faults | {why: mask & is_post for why, mask in (time_faults | place_faults).items()}


def _kinds(cells: pl.DataFrame) -> pl.Series:
    kind = cells["kind"].cast(pl.String).fill_null("post")
    if is_absent(cells["protected"]) and is_absent(cells["visibility"]):
        return kind
    is_private = _is_yes(cells["protected"]) | as_text(cells["visibility"]).str.to_lowercase().is_in(_NEVER_PUBLIC)
    return kind.set((is_private & (kind == "post")).fill_null(False), "private")


def _is_yes(cells: pl.Series) -> pl.Series:
    return as_text(cells).str.to_lowercase().is_in(["true", "t", "yes", "y", "1", "1.0"])


def _batch(rows: pl.DataFrame, rejected: pl.DataFrame) -> Batch:
    is_post = rows["kind"] == "post"
    posts, notices = (rows, rows.clear()) if is_post.all() else (rows.filter(is_post), rows.filter(~is_post))
    notices = notices.with_columns(pl.col("kind").replace("edit", "nothing"))
    if not is_absent(rows["versions"]):
        notices = pl.concat([notices, earlier_versions(rows).with_columns(kind=pl.lit("delete"))], how="diagonal")
    if posts["is_scrubbed"].any():  # posts that were read before pass their withdrawal on
        scrubbed = posts.filter("is_scrubbed").drop_nulls("post_id").select("line", "post_id", kind=pl.lit("scrub_geo"))
        notices = pl.concat([notices, scrubbed], how="diagonal")
    return Batch(_in_schema(posts, _POST_SCHEMA), rejected, _in_schema(notices, _NOTICE_SCHEMA))


def _in_schema(rows: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    return pl.DataFrame([rows[name].cast(dtype, strict=False) for name, dtype in schema.items()])


def _is_repost(cells: pl.DataFrame, text: pl.Series) -> pl.Series:
    """Many exports keep no mark of a retweet but the way that Twitter starts its text."""
    is_repost = text.str.contains(r"^RT @\w+: ")
    return is_repost if is_absent(cells["repost"]) else is_true(cells["repost"]).fill_null(is_repost)


def _archive_owner(source: Source) -> dict[str, pl.Expr]:
    """A personal archive's posts name no author. That is in account.js, if it lies beside them."""
    if not source.is_personal_archive:
        return {}
    account = source.beside(ACCOUNT_FILE).decode(errors="replace")
    values = dict(re.findall(r'"(accountId|username)"\s*:\s*"(\w+)"', account))
    return {"user_id": pl.lit(values.get("accountId", UNKNOWN_OWNER)), "user_name": pl.lit(values.get("username"))}
