"""Text about the ranker for a terminal: its evaluation, and the evidence for one post's candidates."""

from collections.abc import Iterator

import polars as pl

from pgent_assets.home.input_state import require_city
from pgent_assets.home.store import Store
from pgent_assets.planning import stages
from pgent_assets.planning.batches import Batch
from pgent_assets.planning.freshness import Freshness
from pgent_lib.catalog.evaluation import CURVES, EXPERIMENTS, SCORES, WARNING
from pgent_lib.catalog.posts import LAT
from pgent_lib.core.errors import PgentError
from pgent_lib.core.slots import number_of
from pgent_lib.evaluation.metrics import confidence_for, hit_rates, precision_at, quoted, sample, stranger_share
from pgent_lib.matching.explanation import explain, in_words
from pgent_lib.settings import PrivacySettings

PRECISIONS = 0.5, 0.7, 0.8, 0.9, 0.95


def describe_evaluation(store: Store) -> Iterator[str]:
    """The details come first, so that the headline is what stays on the screen."""
    scores, curves, experiments = (store.frame(f"FROM {table}") for table in (SCORES, CURVES, EXPERIMENTS))
    method, warning = store.settings.matching.method, store.meta("warehouse", WARNING)
    if scores.is_empty():
        yield from (str(warning), *_mean_confidence(store), "docs/accuracy.md has figures for archives like this one.")
        return
    yield from _score_tables(scores)
    yield from _experiment_tables(experiments, store.settings.privacy)
    yield from ("", f"The lowest confidence that the test supports for a precision ({method})")
    yield from (*_thresholds(curves, method), "")
    yield from [warning] if warning else []
    yield from _headline(scores, method)
    # The paper's matcher has its own threshold, which is not one on confidence.
    least = store.settings.matching.min_confidence if method == "ranker" else 0
    if sure := precision_at(curves, method, least):
        which = f"guesses with a confidence of {least:g} or more" if least else "guesses"
        yield f"Of the {which}, {quoted(sure)} were within 500 m ({sample(sure)})."
    yield "These posts once had geotags; posts that never had one are probably harder."
    yield from _mean_confidence(store)
    yield "Every figure is in the warehouse's evaluation tables, and `pgent report` charts them."


def _mean_confidence(store: Store) -> Iterator[str]:
    """State the ranker's mean confidence, which is the only figure about the real posts to place."""
    ((geocodes, confidence),) = store.rows(
        "SELECT count(*), avg(confidence) FROM geocodes WHERE above_threshold IS NULL"
    )
    if geocodes:
        yield (
            f"By its own confidences, which is no test, the ranker expects {confidence:.0%} of this home's "
            f"{geocodes:,} geocodes to lie within 500 m."
        )


def _headline(scores: pl.DataFrame, method: str) -> Iterator[str]:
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
            yield (
                f"`drawn` is the share of posts whose author could pay: at most {privacy.weekly_budget:g} a week "
                f"(privacy.weekly_budget) and {privacy.draws_per_author} draws in all."
            )
            yield "A larger epsilon buys fewer draws, so the release's recall can fall as epsilon grows."


def _cell(column: str, value: object) -> str:
    if not isinstance(value, float):
        return "-" if value is None else str(value)
    if column == "setting":
        return f"{value:g}"
    return f"{value:,.0f}" if abs(value) >= 100 or column.endswith("_m") else f"{value:.3f}"


def _aligned(table: pl.DataFrame) -> list[str]:
    columns = [[column.name, *(_cell(column.name, value) for value in column)] for column in table]
    widths = [max(map(len, column)) for column in columns]
    return [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in zip(*columns, strict=True)
    ]


def explain_post(store: Store, post_id: str) -> Iterator[str]:
    require_city(store, by="An explanation", with_evidence=False)
    found = store.rows(
        f"SELECT slot, {LAT} IS NOT NULL, is_repost, geo_scrubbed FROM posts WHERE post_id = $id", id=post_id.strip()
    )
    if not found:
        raise PgentError("No post has that id. Take a post_id from the geocodes table.")
    slot, *exclusions = found[0]
    for applies, reason in zip(exclusions, ("has a geotag", "is a repost", "had its geotag scrubbed"), strict=True):
        if applies:
            raise PgentError(f"That post {reason}, so it is not geocoded. Take a post_id from the geocodes table.")
    freshness, numbers = Freshness(store), [number_of(slot)]
    freshness.require(stages.GEOCODES, numbers, by="An explanation")
    batch = Batch(store, freshness.timeline, stages.GEOCODES, numbers)
    candidates = explain(post_id.strip(), *batch.matcher_inputs(), store.settings, batch.places())

    yield f"Slot {slot:%Y-%m-%d %H:%M}, matching.method = {store.settings.matching.method}. This is private."
    if candidates.is_empty():
        yield "No guess: its tag, or its author's geotags or profile, point to another city, or there was no evidence."
    for candidate in candidates.iter_rows(named=True):
        heading = "\n{rank}. {lat:.5f}, {lon:.5f}  probability {probability:.2f}".format_map(candidate)
        yield f"{heading}  {candidate['place_name'] or ''}".rstrip()
        yield from (f"   {kind:<10}{evidence}" for kind, evidence in in_words(candidate))
