"""Count authors exactly, from the evidence of their posts. The rows are private."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import sparse

from pgent_lib.counts.areas import Areas
from pgent_lib.counts.change import compare
from pgent_lib.counts.contributions import MAX_COUNTS, Contributions, contributions_of, require_size
from pgent_lib.counts.estimate import Sums, estimate, tabulate
from pgent_lib.counts.evidence import Evidence
from pgent_lib.counts.periods import are_partial, day_of, period_of, span_of, with_neighbours
from pgent_lib.counts.prior import NO_PRIOR, prior_of


def count_authors(
    evidence: Evidence,
    usual: pl.DataFrame | None,
    areas: Areas,
    per: str | None,
    asked: Sequence[range],
    archive: Sequence[int],
    placed: Sequence[int],
    zone: str,
) -> pl.DataFrame:
    """`usual` is from `usual_points`, or None for names. Baselines come from all periods of the `placed` slots."""
    labels = evidence.selection.labels
    require_size(len(areas), len(asked), len(labels))
    periods = with_neighbours(asked, placed, most=MAX_COUNTS // len(areas) // len(labels))
    partial = are_partial(periods, span_of(day_of(archive[0]), day_of(archive[-1])))
    sums = _sums(evidence, contributions_of(evidence, areas, periods), areas)
    changes = [
        compare(sums.located[:, label], sums.everyone, np.zeros(len(periods)), periods, partial)
        for label in range(len(labels))
    ]
    columns = estimate(sums, NO_PRIOR if usual is None else prior_of(usual, areas), changes)
    chosen = period_of([period.start for period in asked], periods)
    rows = tabulate({name: own[chosen] for name, own in columns.items()}, asked, labels, areas, per, zone)
    rows = rows if labels[0] else rows.drop("label")
    return rows.with_columns(partial=partial[chosen].repeat(len(rows) // len(asked)))


def _sums(evidence: Evidence, contributions: Contributions, areas: Areas) -> Sums:
    located = contributions.sum_located()
    weight, squares = (
        contributions.sum(sparse.csr_array(parts.sum(axis=1)[:, None]))
        for parts in (contributions.posts, contributions.posts.power(2))
    )
    unplaced = (weight - located.sum(axis=2, keepdims=True)).clip(0)
    post_weight = squares / weight.clip(1e-9)
    if evidence.names:
        return Sums.of_names(located, unplaced, post_weight)
    posts = evidence.posts.with_row_index("post").filter(pl.col("nowhere") | pl.col("lat").is_not_null())
    area = np.where(posts["nowhere"], len(areas), areas.locate(posts["lat"].fill_null(0), posts["lon"].fill_null(0)))
    known = sparse.csr_array((np.ones(len(posts)), (posts["post"], area)), (len(evidence.posts), len(areas) + 1))
    return Sums(located, contributions.sum(contributions.posts @ known), unplaced, post_weight)
