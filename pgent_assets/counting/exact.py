"""The table `counts`: the exact answer to the latest question."""

from typing import NamedTuple

import polars as pl

from pgent_assets.counting import area_sets
from pgent_assets.counting.archive import Archive
from pgent_assets.home.store import Store
from pgent_assets.planning import products
from pgent_lib.catalog.counts import COUNTS
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.counting import count_authors, require_size
from pgent_lib.counts.question import Question


class Answer(NamedTuple):
    rows: pl.DataFrame
    areas: Areas
    authors_by_entry: dict[str, int]


def answer(store: Store, question: Question, areas: Areas) -> Answer:
    """It changes nothing."""
    archive = Archive(store)
    periods = archive.periods(question)
    require_size(len(areas), periods)
    gathered = archive.gather(question, periods)
    rows = count_authors(gathered, archive.places(), areas, periods, archive.geocoded, archive.city)
    stated = {"period": question.period, "topic": question.topic_text, "area_set": areas.name}
    rows = rows.with_columns(pl.lit(value, pl.String).alias(column) for column, value in stated.items())
    return Answer(rows, areas, gathered.authors_by_entry(periods))


def record(store: Store, found: Answer) -> None:
    area_sets.keep(store, found.areas)
    with store.transaction():
        store.execute(f"DELETE FROM {COUNTS}")
        store.insert(COUNTS, found.rows)
        products.record(store, products.COUNTS)
