"""The evaluation tables, in words and columns for a terminal."""

from collections.abc import Iterator

import polars as pl

from pgent_assets.home.store import Store
from pgent_lib.catalog.evaluation import CURVES, EXPERIMENTS, SCORES, WARNING
from pgent_lib.evaluation.verdict import confidence_for, hit_rates, precision_at, quoted, sample, stranger_share
from pgent_lib.privacy.settings import PrivacySettings

PRECISIONS = 0.5, 0.7, 0.8, 0.9, 0.95


def describe_evaluation(store: Store) -> Iterator[str]:
    """The details come first, so that the verdict is what stays on the screen."""
    scores, curves, experiments = (store.frame(f"FROM {table}") for table in (SCORES, CURVES, EXPERIMENTS))
    method, warning = store.settings.matching.method, store.meta("warehouse", WARNING)
    if scores.is_empty():
        yield from (str(warning), *_own_opinion(store), "docs/accuracy.md has figures for archives like this one.")
        return
    yield from _score_tables(scores)
    yield from _experiment_tables(experiments, store.settings.privacy)
    yield from (
        "",
        f"The lowest confidence that the test supports for a precision ({method})",
        *_thresholds(curves, method),
        "",
    )
    yield from [warning] if warning else []
    yield from _verdict(scores, method)
    # The paper's matcher has its own threshold, which is not one on confidence.
    least = store.settings.matching.min_confidence if method == "ranker" else 0
    if sure := precision_at(curves, method, least):
        which = f"guesses with a confidence of {least:g} or more" if least else "guesses"
        yield f"Of the {which}, {quoted(sure)} were within 500 m ({sample(sure)})."
    yield "These posts once had geotags; posts that never had one are probably harder."
    yield from _own_opinion(store)
    yield "Every figure is in the warehouse's evaluation tables, and `pgent report` charts them."


def _own_opinion(store: Store) -> Iterator[str]:
    """The one figure that is about the posts to place themselves."""
    ((geocodes, confidence),) = store.rows(
        "SELECT count(*), avg(confidence) FROM geocodes WHERE above_threshold IS NULL"
    )
    if geocodes:
        yield (
            f"By its own confidences, which is no test, the ranker expects {confidence:.0%} of this home's "
            f"{geocodes:,} geocodes to lie within 500 m."
        )


def _verdict(scores: pl.DataFrame, method: str) -> Iterator[str]:
    rates, strangers = hit_rates(scores, method), stranger_share(scores)
    yield f"{quoted(rates['all'])} of the posts to place land within 500 m ({sample(rates['all'])})."
    for group, share, who in (("strangers", strangers, "no geotag"), ("returning", 1 - strangers, "geotags")):
        rate = f"{quoted(rates[group])} land ({sample(rates[group])})" if group in rates else "none could be tested"
        yield f"  Authors with {who} so far ({group}) wrote {share:.1%} of them, and {rate}."


def _thresholds(curves: pl.DataFrame, method: str) -> Iterator[str]:
    for precision in PRECISIONS:
        if not (row := confidence_for(curves, method, precision)):
            yield f"  {precision:.0%} or more: none. Too few authors' guesses were right for the test to promise it."
            return
        yield (
            f"  {precision:.0%}: {row['confidence']:.2f}. It keeps {row['coverage']:.1%} of the posts, and "
            f"{quoted(row)} were right ({sample(row)})."
        )


def _why_few_are_drawn(privacy: PrivacySettings) -> list[str]:
    return [
        f"`drawn` is the share of posts whose author could pay: at most {privacy.weekly_budget:g} a week "
        f"(privacy.weekly_budget) and {privacy.draws_per_author} draws in all.",
        "A larger epsilon buys fewer draws, so the release's recall can fall as epsilon grows.",
    ]


def _score_tables(scores: pl.DataFrame) -> Iterator[str]:
    for (group,), rows in scores.group_by("author_group", maintain_order=True):
        intervals = {
            method: f"{low:.3f}-{high:.3f}"
            for method, low, high in rows.filter(metric="hit_500m").select("method", "low", "high").drop_nulls().rows()
        }
        table = rows.pivot("metric", index="method", values="value")
        table.insert_column(2, table["method"].replace_strict(intervals, default=None).alias("95%"))
        posts, authors = rows["posts", "authors"].row(0)
        mix = ", weighted as among the posts to place" if group == "all" else ""
        yield from ("", f"Authors: {group} ({posts:,} hidden posts of {authors:,} authors{mix})", *_aligned(table))


def _experiment_tables(experiments: pl.DataFrame, privacy: PrivacySettings) -> Iterator[str]:
    for (experiment,), rows in experiments.group_by("experiment", maintain_order=True):
        table = rows.pivot("metric", index=["method", "setting"], values="value")
        yield from ("", f"Varying {experiment}", *_aligned(table))
        if experiment == "epsilon":
            yield from _why_few_are_drawn(privacy)


def _aligned(table: pl.DataFrame) -> list[str]:
    def cell(name: str, value: object) -> str:
        if not isinstance(value, float):
            return "-" if value is None else str(value)
        return (
            f"{value:g}"
            if name == "setting"
            else f"{value:,.0f}"
            if abs(value) >= 100 or name.endswith("_m")
            else f"{value:.3f}"
        )

    columns = [[column.name, *(cell(column.name, value) for value in column)] for column in table]
    widths = [max(map(len, column)) for column in columns]
    return [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in zip(*columns, strict=True)
    ]
