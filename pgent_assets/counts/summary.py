"""Summarise exact counts for the terminal."""

import shlex

import polars as pl

from pgent_assets.counts.exact import Answer
from pgent_lib.catalog.counts import AUTHORS_WHO
from pgent_lib.counts.change import STANDS_OUT
from pgent_lib.counts.periods import dates, describe
from pgent_lib.counts.topics import about_entries
from pgent_lib.counts.units import PLURALS

MOST_LISTED = 5


def summary(found: Answer) -> list[str]:
    rows, areas = found.rows, found.areas
    periods, partial = rows["start"].n_unique(), rows.filter("partial")["start"].n_unique()
    of, source = rows["of"][0], f"stored for --by {shlex.quote(areas.name)}"
    if areas.unit:
        source = (
            f"the built-in gazetteer's {PLURALS[areas.unit]} {'at the city' if of == 'written' else 'that are named'}"
        )
    lines = [
        f"Counted for each area: the authors who {AUTHORS_WHO[of]} (--of {of}).",
        f"Areas: {len(areas):,}, {source}.",
        *filter(None, [areas.about_floor(), areas.about_overlaps()]),
        f"Periods: {periods:,}, {dates(rows['start'][0], rows['until'][-1])}."
        + f" The archive covers {partial} of them only in part." * bool(partial),
        *[f"Topic: {about_entries(found.authors_by_entry)}."] * bool(found.authors_by_entry),
        *[f"Labels: {found.about_labels}."] * bool(found.about_labels),
    ]
    if not rows["authors"].sum():
        if found.authors_by_entry:
            return [*lines, "Nobody mentions the topic. Check its spelling, or end a word with *."]
        return [*lines, "No post on those dates has one of the labels." if found.about_labels else "Nobody posted."]
    for own in rows.partition_by("label") if "label" in rows else [rows]:
        lines += (_about_totals if of == "written" else _about_names)(own, periods)
    return lines + _about_changes(rows.drop_nulls("area"))


def _about_totals(rows: pl.DataFrame, periods: int) -> list[str]:
    """With a topic or labels, the evidence comes first."""
    inside = rows.drop_nulls("area")
    everyone, anywhere, located = (
        float(own.sum()) / periods for own in (*rows["authors", "located"], inside["located"])
    )
    column, heading = ("located", "Most located") if "share" in rows else ("authors", "Busiest, as estimated")
    return [
        f"{_who(rows)} in an average period: {located:,.1f} located in the areas, {anywhere - located:,.1f} in none, "
        f"and {everyone - anywhere:,.1f} unplaced, whom the column authors spreads by the usual pattern.",
        f"{heading}: {_highest(inside, column)}.",
    ]


def _about_names(rows: pl.DataFrame, periods: int) -> list[str]:
    inside, is_profile = rows.drop_nulls("area"), rows["of"][0] == "profile"
    everyone, coarser, named = (float(own.sum()) / periods for own in (*rows["authors", "coarser"], inside["authors"]))
    return [
        f"{_who(rows)} in an average period: {named:,.1f} name a place in the areas{' in their profile' * is_profile}, "
        f"and {coarser:,.1f} only something larger than an area. The other {everyone - named - coarser:,.1f} name no "
        "place, one elsewhere or an unsure one. Nobody is spread.",
        f"{'Most often given as home' if is_profile else 'Most written about'}: {_highest(inside, 'authors')}.",
    ]


def _who(rows: pl.DataFrame) -> str:
    return f"Authors labelled {rows['label'][0]}" if "label" in rows else "Authors"


def _highest(rows: pl.DataFrame, column: str) -> str:
    means = rows.group_by("area").agg(pl.mean(column)).filter(pl.col(column) > 0).sort(column, "area", descending=True)
    return "; ".join(f"{area} ({mean:,.1f})" for area, mean in means.head(MOST_LISTED).rows()) or "none of the areas"


def _about_changes(rows: pl.DataFrame) -> list[str]:
    if not rows["baseline"].count():
        return ["There are no like periods to compare with, so no change is given."]
    size, who = pl.col("change_score").abs(), "located" if rows["of"][0] == "written" else "name it"
    unusual = rows.filter(size >= STANDS_OUT).sort(size, descending=True)
    return [f"Counts that stand out from like periods: {len(unusual):,}."] + [
        f"  {', '.join(filter(None, [row['area'], row.get('label')]))}, "
        f"{describe(row['period'], row['start'], row['until'])}: "
        f"{row['located']:,.0f} {who}, against a usual {row['baseline']:,.0f}"
        for row in unusual.head(MOST_LISTED).iter_rows(named=True)
    ]
