"""What exact counts show, in a few lines."""

import shlex

import polars as pl

from pgent_assets.counting.exact import Answer
from pgent_lib.counts.change import STANDS_OUT
from pgent_lib.counts.periods import dates, describe
from pgent_lib.counts.topics import about_entries

MOST_LISTED = 5


def about_counts(found: Answer) -> list[str]:
    rows, areas = found.rows, found.areas
    inside, periods = rows.drop_nulls("area"), rows["start"].n_unique()
    everyone, authors, located = (float(own.sum()) for own in (rows["authors"], inside["authors"], inside["located"]))
    lines = [
        f"Areas: {len(areas):,}, stored for --by {shlex.quote(areas.name)}.",
        f"Periods: {periods:,}, {dates(rows['start'][0], rows['until'][-1])}.",
    ]
    if found.authors_by_entry:
        lines.append(f"Topic: {about_entries(found.authors_by_entry)}.")
    if not everyone:
        nobody = "mentions the topic. Check its spelling, or end a word with *" if found.authors_by_entry else "posted"
        return [*lines, f"Nobody {nobody}."]
    lines.append(
        f"Authors in an average period: {authors / periods:,.1f} in the areas, and "
        f"{(everyone - authors) / periods:,.1f} in none. Of the former, {located / (authors or 1):.0%} are located; "
        "the rest are spread by the usual pattern."
    )
    busiest = inside.group_by("area").agg(pl.mean("authors")).sort("authors", "area", descending=True)
    lines.append(f"Busiest: {'; '.join(f'{area} ({mean:,.1f})' for area, mean in busiest.head(MOST_LISTED).rows())}.")
    return lines + _about_changes(inside)


def _about_changes(rows: pl.DataFrame) -> list[str]:
    if not rows["baseline"].count():
        return ["There are no like periods to compare with, so no change is given."]
    unusual = rows.filter(pl.col("change_score").abs() >= STANDS_OUT).sort(
        pl.col("change_score").abs(), descending=True
    )
    return [f"Counts that stand out from like periods: {len(unusual):,}."] + [
        f"  {row['area']}, {describe(row['period'], row['start'], row['until'])}: "
        f"{row['located']:,.0f} located, against a usual {row['baseline']:,.0f}"
        for row in unusual.head(MOST_LISTED).iter_rows(named=True)
    ]
