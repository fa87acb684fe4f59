"""Pack the places that texts and profiles name, with their authors through time. No post or author is among them."""

import polars as pl

from pgent_lib.core.posts import slot_number
from pgent_lib.figures import BY_WHAT, DID
from pgent_lib.figures.named_places import FAINTEST, FIELDS, described, frame_of
from pgent_lib.report.content import Named
from pgent_lib.report.packing import Packed, Packer, pack_columns, rows_before
from pgent_lib.report.words import telling_words

MAX_PLACES, MAX_ROWS = 10_000, 600_000  # of each field; the places with most authors stay
WORDS_FROM_POSTS = 200_000  # a larger collection gives the posts of a sample of its authors


def named_layers(places: pl.DataFrame, mentions: pl.DataFrame, posts: pl.DataFrame) -> list[Named]:
    """One for each field that names a place, from what `described` and `telling_words` take."""
    places = described(places)
    words = telling_words(posts, mentions, places.select("place", "field", "name"))
    places = places.join(words, "place", "left", maintain_order="left")
    named = []
    for field, of in FIELDS.items():
        if len(own := places.filter(field=field)):
            uses = mentions.drop("start", "end").join(own.select("place"), "place", "semi")
            rows = authors_by_slot(uses)
            sizes = own.select("place").join(rows["place"].value_counts(), "place", maintain_order="left")["count"]
            kept = own.head(min(max(int((sizes.cum_sum() <= MAX_ROWS).sum()), 1), MAX_PLACES))
            totals = {"posts": uses["post"].n_unique(), "authors": uses["author"].n_unique(), "places": len(own)}
            named.append(Named(of, kept, rows.join(kept, "place", "semi"), frame_of(kept), totals))
    return named


def authors_by_slot(mentions: pl.DataFrame) -> pl.DataFrame:
    """The `authors` for each place, slot_number and `gap`: the slots since they last named that place, or 0 if never.

    So the page can count each author once in any range of time, by the rows whose gap reaches back past its start.
    """
    uses = mentions.select("place", "author", slot_number()).unique().sort("place", "author", "slot_number")
    is_again = (pl.col("place") == pl.col("place").shift()) & (pl.col("author") == pl.col("author").shift())
    gap = pl.when(is_again).then(pl.col("slot_number").diff()).otherwise(0)
    return uses.group_by("place", "slot_number", gap.alias("gap")).agg(authors=pl.len())


def pack_named(named: Named, slots: range, packer: Packer) -> Packed:
    places = named.places
    numbered = pl.col("place").replace_strict(places["place"], range(len(places)))
    rows = named.rows.with_columns(numbered).sort("slot_number", "place", "gap")
    columns = "name", "kind", "within", "scale", "lat", "lon", pl.col("radius_m").fill_null(0)
    return {
        "layer": named.of,
        "title": f"Authors, {BY_WHAT[named.of]}",
        "did": DID[named.of],
        "faintest": FAINTEST,
        "view": packer.corners(named.frame),
        "places": packer.points(places.select(*columns, pl.col("words").list.join(", "))),
        "shapes": packer.wide_shapes(packer.read_areas(places["shape"])),
        "rows": pack_columns(rows.drop("slot_number")),
        "rowsBefore": rows_before(rows["slot_number"], slots),
    }
