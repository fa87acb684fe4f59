"""Parse the ids of posts and authors, so that they are the same in every export."""

from collections.abc import Callable

import polars as pl

from pgent_lib.reading.timestamps import UTC, snowflake_times
from pgent_lib.reading.values import Parsed, all_null, apply_where, as_text, nulls, object_field

_STATUS_LINK = (
    r"(?i)^(?:https?://)?(?:\w+\.)?(?:twitter|x)\.com/(?:#!/)?(?<handle>\w+)/(?:web/)?status(?:es)?/(?<id>\d+)"
)
_NO_HANDLES = ["i", "anyuser", "user", "twitter"]
_ID_IN_OBJECT = r"""^\{.*?["'](?:_?id|id_str|did)["']: ?["']?([\w:]+)"""
_HOST = r"^(?:https?://|tag:)([^/,]+)"
_LONGEST_ROW_NUMBER = 9

_FLOAT = r"^\d([.,]\d+)?[eE]\+\d+$|^\d[.,]\d+[eE]\d+$|^\d{16,}[.,]0+$"
# '12, '12' and ="12" keep a spreadsheet off an id. pandas writes 12.0 in a column that has gaps.
_GUARDED = r"""^(?:'|=")(\d+)["']?$|^(\d{1,15})[.,]0+$"""
_SPREADSHEET_DIGITS = 15
MAX_ID_BYTES = 512


def parse_identity(cells: pl.DataFrame, kind: pl.Series) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    """Return post_id and user_id (null where the file has none), user_name and the former ids, and the faults."""
    authors, user_name = _authors(cells)
    written, global_post, global_user = cells["post_id"], nulls(cells), nulls(cells)
    if not all_null(cells["account"]):
        global_post, global_user = _mastodon_ids(cells)
    post_id, post_faults = parse_ids(written, "post id")
    user_id, user_faults = parse_ids(authors, "author id")
    is_guarded = post_id.str.starts_with("x") & (post_id.str.len_bytes() > 15)  # by rtweet, against spreadsheets
    post_id, user_id = (
        apply_where(ids, is_guarded, lambda ids: ids.str.replace(r"^x(\d+)$", "$1")) for ids in (post_id, user_id)
    )
    is_doubtful = pl.DataFrame(post_faults).select(pl.any_horizontal(pl.all())).to_series().fill_null(False)
    better = global_post.fill_null(_from_links(cells, post_id, is_doubtful, user_name))
    former = nulls(cells)
    if not all_null(cells["imported_id"]):
        former, (post_id, post_faults) = post_id, parse_ids(cells["imported_id"], "post id")
    if not all_null(better):
        former = post_id.zip_with(better.is_not_null() & (better != post_id), former)
        post_id = better.fill_null(post_id)
    needs_id = better.is_null() & ~kind.is_in(["forget", "nothing", "private", "deleted"])
    needs_id &= cells["has_no_id"].is_null() | post_id.is_not_null()
    needs_author = (
        kind.is_in(["post", "forget", "scrub_geo"]) & global_user.is_null() & cells["has_no_author"].is_null()
    )
    ids = {
        "post_id": post_id,
        "user_id": global_user.fill_null(user_id),
        "user_name": user_name,
        "former_post_id": former,
        "former_user_id": user_id.zip_with(global_user.is_not_null(), global_user),
    }
    faults = {reason: mask & needs_id for reason, mask in post_faults.items()}
    return pl.DataFrame(ids), faults | {reason: mask & needs_author for reason, mask in user_faults.items()}


def earlier_versions(rows: pl.DataFrame) -> pl.DataFrame:
    """List the `line` and `post_id` of the versions that each post replaces. X gives an edit a new id."""
    versions = pl.col("versions")
    listed = versions.cast(pl.List(pl.String)) if rows["versions"].dtype.is_nested() else versions.cast(pl.String)
    listed = listed if rows["versions"].dtype.is_nested() else listed.str.extract_all(r"\d+")
    own = pl.col("own").cast(pl.UInt64, strict=False)
    edits = rows.select("line", own="post_id", post_id=listed).filter(pl.col("post_id").list.len() > 1)
    edits = edits.filter(pl.col("post_id").list.contains(pl.col("own"))).explode("post_id")
    return edits.filter(pl.col("post_id").cast(pl.UInt64, strict=False) < own).drop("own")


def _authors(cells: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Return the authors' ids and handles. Where there is no id, the handle serves as one."""
    user = as_text(cells["user_name"])
    if not (all_null(cells["has_no_author"]) or all_null(cells["uri"])):
        user = user.fill_null(
            _status_links(cells["uri"])["handle"].zip_with(cells["has_no_author"].is_not_null(), user)
        )
    if all_null(user):
        return cells["user_id"], nulls(cells)
    is_object = user.str.starts_with("{")  # pandas writes the whole user object into one cell
    handles = apply_where(user, is_object, lambda users: object_field(users, "screen_name|username|nick_name|handle"))
    handles = handles.str.strip_prefix("@")
    if not cells["user_id"].has_nulls():
        return cells["user_id"], handles
    inside = apply_where(nulls(cells), is_object, lambda _: user.filter(is_object).str.extract(_ID_IN_OBJECT))
    return as_text(cells["user_id"]).fill_null(inside).fill_null(handles), handles


def _mastodon_ids(cells: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Ids of statuses and accounts that are the same on all servers, each of which has its own numbers."""
    uri = pl.when(pl.col("account").is_not_null() & pl.col("uri").str.contains(_HOST)).then("uri")
    name = pl.col("account").str.extract("^@?([^@]+)")
    both = pl.DataFrame([as_text(cells["uri"]), as_text(cells["account"])])
    post, user = both.select(post=uri, user=pl.format("{}@{}", name, uri.str.extract(_HOST)).str.to_lowercase())
    return post, user


def _from_links(cells: pl.DataFrame, post_id: pl.Series, is_doubtful: pl.Series, handle: pl.Series) -> pl.Series:
    """The id in a link to the post itself, where the id column holds that link, a row number or a bad id."""
    is_link = post_id.str.starts_with("http").fill_null(False)
    if all_null(cells["uri"]) and not is_link.any():
        return nulls(cells)
    is_weak = is_doubtful | is_link | (post_id.str.len_bytes() <= _LONGEST_ROW_NUMBER)
    links = pl.select(pl.when(is_link).then(post_id).when(is_weak).then(as_text(cells["uri"]))).to_series()
    linked = _status_links(links)
    is_own = (linked["handle"].str.to_lowercase() == handle.str.to_lowercase()).fill_null(True)
    return linked["id"].zip_with(is_own, nulls(cells)).fill_null(links.str.extract(r"^(at://\S+)$"))


def _status_links(links: pl.Series) -> pl.DataFrame:
    """The `id` and the `handle` in each link to a tweet. Some tools put a placeholder for the handle."""
    parts = as_text(links).str.extract_groups(_STATUS_LINK).struct.unnest()
    return parts.with_columns(pl.when(~pl.col("handle").str.to_lowercase().is_in(_NO_HANDLES)).then("handle"))


def without_shared_links(cells: pl.DataFrame, time_of: Callable[[pl.Series], pl.Series] | None) -> pl.DataFrame:
    """Remove from `uri` the tweets that posts may only link to, as they can in a column called `url` or `link`.

    Such a link is the post's own if its id has the post's time, or if it names the post's author and no other post of
    theirs has it. `time_of` gives the rows' times, given the linked ids. Without it, only another author's link goes.
    """
    if all_null(cells["link"]) or all_null((linked := _status_links(cells["link"]))["id"]):
        return cells
    _, handles = _authors(cells.with_columns(has_no_author=None))
    times = time_of(linked["id"]) if time_of else nulls(cells, UTC)
    apart_s = pl.lit((times - snowflake_times(linked["id"])).dt.total_seconds().abs())
    is_named = pl.lit(linked["handle"].str.to_lowercase() == handles.str.to_lowercase()).fill_null(not time_of)
    rows = cells.with_columns(is_named=is_named, linked=linked["id"], instant=times)
    is_own = apart_s <= pl.when(pl.col("instant").dt.second() == 0).then(61).otherwise(3)
    is_own |= pl.col("is_named") & (pl.col("instant").n_unique().over("linked", "is_named") == 1)
    is_shared = (as_text(cells["uri"]) == as_text(cells["link"])) & linked["id"].is_not_null()
    return cells.with_columns(rows.select(pl.when(is_own.fill_null(False) | ~is_shared.fill_null(False)).then("uri")))


def parse_ids(cells: pl.Series, what: str) -> Parsed:
    """Parse ids as exact text. One that has lost digits is rejected, since it could stand for several."""
    ids = cells.cast(pl.String)
    lengths = ids.str.len_bytes()
    is_odd = ids.str.contains(r"[^0-9A-Za-z_]") | (lengths <= 4)
    ids = apply_where(ids, is_odd, lambda odd: as_text(odd).str.normalize("NFC").str.replace(_GUARDED, "$1$2"))
    rounded = ids.str.contains(_FLOAT) if ids.filter(is_odd).str.contains(_FLOAT).any() else is_odd & False
    rounded |= _zero_filled(ids, lengths > _SPREADSHEET_DIGITS + 2)
    if cells.dtype == pl.Float32:
        rounded |= cells >= 2**24
    faults = {
        f"the {what} is missing": ids.is_null(),
        f"the {what} was rounded, as by a spreadsheet; export again with ids as text": rounded,
        f"the {what} is over {MAX_ID_BYTES} bytes long": lengths > MAX_ID_BYTES,
    }
    return Parsed(ids, faults)


def _zero_filled(ids: pl.Series, is_long: pl.Series) -> pl.Series:
    """Find ids that a spreadsheet has cut to 15 digits and filled with zeros. Only a few true ids end so."""
    if not is_long.any():
        return is_long
    filled = ids.str.contains(rf"^\d{{{_SPREADSHEET_DIGITS}}}0{{3,}}$")
    return filled & (int(filled.sum()) > max(1, 0.9 * int(is_long.sum())))
