"""Whose post it is and which: ids that are the same in every export."""

import polars as pl

from pgent_lib.reading.values.ids import parse_ids
from pgent_lib.reading.values.parsed import as_text, is_absent, member, mend, nothing

_STATUS_LINK = (
    r"(?i)^(?:https?://)?(?:\w+\.)?(?:twitter|x)\.com/(?:#!/)?(?<handle>\w+)/(?:web/)?status(?:es)?/(?<id>\d+)"
)
_ID_IN_OBJECT = r"""^\{.*?["'](?:_?id|id_str|did)["']: ?["']?([\w:]+)"""
_HOST = r"^(?:https?://|tag:)([^/,]+)"
_LONGEST_ROW_NUMBER = 9


def parse_identity(cells: pl.DataFrame, kind: pl.Series) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    """post_id (null if one is to be made), user_id, user_name, the former ids and the faults."""
    authors, user_name = _authors(cells)
    written, global_post, global_user = cells["post_id"], nothing(cells), nothing(cells)
    if not is_absent(cells["account"]):
        global_post, global_user = _beyond_one_server(cells)
    post_id, post_faults = parse_ids(written, "post id")
    user_id, user_faults = parse_ids(authors, "author id")
    is_guarded = post_id.str.starts_with("x") & (post_id.str.len_bytes() > 15)  # by rtweet, against spreadsheets
    post_id, user_id = (
        mend(ids, is_guarded, lambda ids: ids.str.replace(r"^x(\d+)$", "$1")) for ids in (post_id, user_id)
    )
    is_doubtful = pl.DataFrame(post_faults).select(pl.any_horizontal(pl.all())).to_series().fill_null(False)
    better = global_post.fill_null(_from_links(cells, post_id, is_doubtful, user_name))
    former = nothing(cells)
    if not is_absent(cells["imported_id"]):
        former, (post_id, post_faults) = post_id, parse_ids(cells["imported_id"], "post id")
    if not is_absent(better):
        former = post_id.zip_with(better.is_not_null() & (better != post_id), former)
        post_id = better.fill_null(post_id)
    needs_id = better.is_null() & ~kind.is_in(["forget", "nothing", "private"])
    needs_id &= cells["has_no_id"].is_null() | post_id.is_not_null()
    needs_author = kind.is_in(["post", "forget", "scrub_geo"]) & global_user.is_null()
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
    """`line` and `post_id` of what each row's post has replaced: X gives an edit a new id."""
    versions = pl.col("versions")
    listed = versions.cast(pl.List(pl.String)) if rows["versions"].dtype.is_nested() else versions.cast(pl.String)
    listed = listed if rows["versions"].dtype.is_nested() else listed.str.extract_all(r"\d+")
    own = pl.col("own").cast(pl.UInt64, strict=False)
    edits = rows.select("line", own="post_id", post_id=listed).filter(pl.col("post_id").list.len() > 1)
    edits = edits.filter(pl.col("post_id").list.contains(pl.col("own"))).explode("post_id")
    return edits.filter(pl.col("post_id").cast(pl.UInt64, strict=False) < own).drop("own")


def _authors(cells: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Ids and handles. Where there is no id, the handle serves."""
    if is_absent(cells["user_name"]):
        return cells["user_id"], nothing(cells)
    user = as_text(cells["user_name"])
    is_object = user.str.starts_with("{")  # pandas writes the whole user object into one cell
    handles = mend(user, is_object, lambda users: member(users, "screen_name|username|nick_name|handle"))
    handles = handles.str.strip_prefix("@")
    if not cells["user_id"].has_nulls():
        return cells["user_id"], handles
    inside = mend(nothing(cells), is_object, lambda _: user.filter(is_object).str.extract(_ID_IN_OBJECT))
    return as_text(cells["user_id"]).fill_null(inside).fill_null(handles), handles


def _beyond_one_server(cells: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Each Mastodon server numbers statuses and accounts in its own way. A status's URI is the same on all."""
    uri = pl.when(pl.col("account").is_not_null() & pl.col("uri").str.contains(_HOST)).then("uri")
    name = pl.col("account").str.extract("^@?([^@]+)")
    both = pl.DataFrame([as_text(cells["uri"]), as_text(cells["account"])])
    post, user = both.select(post=uri, user=pl.format("{}@{}", name, uri.str.extract(_HOST)).str.to_lowercase())
    return post, user


def _from_links(cells: pl.DataFrame, post_id: pl.Series, is_doubtful: pl.Series, handle: pl.Series) -> pl.Series:
    """The id in a link to the post itself, where the id column has that link, a row number or nothing of use."""
    is_link = post_id.str.starts_with("http").fill_null(False)
    if is_absent(cells["uri"]) and not is_link.any():
        return nothing(cells)
    is_weak = is_doubtful | is_link | (post_id.str.len_bytes() <= _LONGEST_ROW_NUMBER)
    links = pl.select(pl.when(is_link).then(post_id).when(is_weak).then(as_text(cells["uri"]))).to_series()
    parts = links.str.extract_groups(_STATUS_LINK).struct.unnest()
    linked = parts["handle"].str.to_lowercase()
    is_own = (linked == handle.str.to_lowercase()).fill_null(True) | linked.is_in(["i", "anyuser", "user", "twitter"])
    return parts["id"].zip_with(is_own, nothing(cells)).fill_null(links.str.extract(r"^(at://\S+)$"))
