"""The release of counts by area: the terms of each period, the areas' shapes, and the noisy counts."""

import itertools
from collections.abc import Iterator

import polars as pl

from pgent_assets.counting import area_sets
from pgent_assets.counting.archive import Archive
from pgent_assets.home.store import Store
from pgent_assets.release.authors import review_authors
from pgent_assets.release.proposal import Proposal
from pgent_lib.catalog.counts import RELEASED_COUNTS, RELEASED_PERIODS, RELEASED_SHAPES
from pgent_lib.catalog.table import Table
from pgent_lib.core.errors import PgentError
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.counting import require_size
from pgent_lib.counts.question import ReleaseQuestion
from pgent_lib.counts.released import Released, periods_in, release_counts
from pgent_lib.privacy import budget


def propose(store: Store, question: ReleaseQuestion) -> Proposal:
    """The closed periods that the series has not released yet."""
    archive, areas = Archive(store), area_sets.find(store, question)
    # Which hexagons are counted can change as geotags come in, so they are known by their size.
    series = fingerprint_of(question.h3_resolution or areas.digest(), question.period, question.topic)
    asked, known = archive.closed_periods(question), store.frame(f"FROM {RELEASED_PERIODS} ORDER BY start")
    name = _name(question, areas, series, asked, known)
    terms = known.filter(name=name)
    taken = {slot for period in periods_in(terms) for slot in period}
    periods = [period for period in asked if taken.isdisjoint(period)]
    require_size(len(areas), periods)
    if len(terms):  # the file may have renamed its areas since
        areas = Areas.from_frame(terms["area_set"][0], store.frame(f"FROM {RELEASED_SHAPES} WHERE name = $n", n=name))
    gathered = archive.gather(question, periods)

    def measure(paid: pl.DataFrame) -> Iterator[tuple[Table, pl.DataFrame]]:
        earlier = Released(terms, store.frame(f"FROM {RELEASED_COUNTS} WHERE name = $name", name=name))
        new = release_counts(gathered, paid, archive.places(), areas, periods, question.epsilon, earlier, archive.city)
        stated = {"name": name, "period": question.period, "topic": question.topic_text}
        stated |= {"area_set": areas.name, "series": series}
        columns = [pl.lit(value, pl.String).alias(column) for column, value in stated.items()]
        if terms.is_empty():
            yield RELEASED_SHAPES, areas.to_frame().with_columns(columns)
        yield RELEASED_PERIODS, new.terms.with_columns(columns)
        yield RELEASED_COUNTS, new.counts.with_columns(columns)

    who = f"authors who mention {question.topic_text}" if question.topic else "authors"
    when = "all dates together" if question.period == "all" else f"each {question.period}"
    return Proposal(
        purpose=f"counts {name}",
        subject=f'Counts named "{name}": {who} in {len(areas):,} areas, for {when}',
        periods=periods,
        zone=archive.city.zone,
        box=archive.city.area,
        turns=budget.turns_in(gathered.posters(periods), periods, question.epsilon),
        review=lambda paid: review_authors(gathered, paid, areas, periods, question, question.epsilon),
        measure=measure,
        epsilon=question.epsilon,
        series=name,
    )


def _name(question: ReleaseQuestion, areas: Areas, series: str, asked: list[range], known: pl.DataFrame) -> str:
    """A series keeps its first name. `all` over other dates is another length of period, and so another series."""
    own = known.filter(series=series)
    for name, period in zip(own["name"], periods_in(own), strict=True):
        if question.period != "all" or [period] == asked:
            return name
    others = set(known["name"]).difference(own["name"])
    if question.name in others:
        raise PgentError(
            f"The name {question.name!r} belongs to released counts with other areas, another period or another "
            "topic. Choose another --name."
        )
    when = f"by {question.period}"
    if question.period == "all":
        ends = (("from", question.first_day), ("to", question.last_day))
        when = " ".join(f"{word} {day}" for word, day in ends if day) or "in all"
    plain = question.name or f"{areas.name} {when}" + (f", topic {question.topic_text}" if question.topic else "")
    numbered = (f"{plain} ({number})" for number in itertools.count(2))
    return next(name for name in itertools.chain([plain], numbered) if name not in others)
