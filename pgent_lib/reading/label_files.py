"""Read a table of labels, such as a classifier's, with the id of a post or of an author beside each."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.cells import read_cells
from pgent_lib.reading.columns import labels_spec
from pgent_lib.reading.ids import parse_identity, without_shared_links
from pgent_lib.reading.rejects import RowCounter, read_sources
from pgent_lib.reading.sources import Source
from pgent_lib.settings import ReadingSettings

# Ids are read as those of a notice about a post, or about an author, which needs no other field.
_POST, _AUTHOR = pl.lit("delete"), pl.lit("forget")


class Labels(NamedTuple):
    column: str
    key: str  # `post_id` or `user_id`
    rows: pl.DataFrame  # that key, which is distinct, and `label`
    rejected: int  # rows that could not be read

    @property
    def values(self) -> list[str]:
        """The distinct labels, each in its commonest spelling."""
        spellings = self.rows["label"].value_counts().sort("count", "label", descending=[True, False])["label"]
        return sorted(spellings.filter(label_key(spellings).is_first_distinct()), key=str.lower)

    def of(self, posts: pl.DataFrame) -> pl.Series:
        """Each post's label, or null."""
        return posts.select(self.key).join(self.rows, self.key, "left", maintain_order="left")["label"]

    def about(self, unmatched: int) -> str:
        """How the labels fit the posts, given how many of their ids no post has."""
        found = f"{len(self.rows):,} by {self.key}, of which {unmatched:,} match no post"
        return found + f"; {self.rejected:,} rows could not be read" * bool(self.rejected)


def label_key(labels: pl.Series) -> pl.Series:
    """The form in which labels are compared, which ignores case."""
    return _plain(labels).str.to_lowercase()


def _plain(labels: pl.Series) -> pl.Series:
    """Trim labels and drop control characters. Turn 1.0 into 1, as pandas writes it in a column that has gaps."""
    text = labels.cast(pl.String).str.replace_all(r"\p{Cc}+", " ").str.strip_chars().str.normalize("NFC")
    text = text.str.replace(r"^(-?\d+)[.,]0$", "$1")
    return text.replace("", None)


def read_labels(table: str | Path | Source, column: str | None, settings: ReadingSettings) -> Labels:
    """Read labels by post id or, if the table has none, by author id. Rows without a label are skipped."""
    read = partial(_batches, settings=settings, column=column)
    batches = read(table) if isinstance(table, Source) else read_sources(table, "labels", settings, read)
    frames, rejected = zip(*batches, strict=True)
    rows = pl.concat(frames).drop_nulls("label")
    if 0 < rows["post_id"].count() < len(rows):
        raise PgentError("Some labels have a post's id and others only an author's. Give them all one kind of id.")
    key = "post_id" if rows["post_id"].count() else "user_id"
    rows = rows.select(key, "label").drop_nulls()
    rows = rows.filter(pl.struct(key, label_key(rows["label"])).is_first_distinct())
    if rows.is_empty():
        raise PgentError("No row of the labels has both an id and a label. Check --label-column.")
    if repeated := rows.filter(pl.col(key).is_duplicated())[key].n_unique():
        raise PgentError(f"The labels give {repeated:,} of their {key}s more than one label. Keep one for each.")
    return Labels(column or "label", key, rows, sum(rejected))


def _batches(source: Source, settings: ReadingSettings, column: str | None) -> Iterator[tuple[pl.DataFrame, int]]:
    counter = RowCounter(source.name)
    for every in read_cells(source, labels_spec(column), settings):
        cells = without_shared_links(every, time_of=None)
        by_post = pl.any_horizontal(pl.col("post_id", "imported_id", "uri").is_not_null())
        ids, faults = parse_identity(cells, cells.select(pl.when(by_post).then(_POST).otherwise(_AUTHOR)).to_series())
        label = _plain(cells["label"])
        faults = {reason: mask & label.is_not_null() for reason, mask in faults.items()}
        rows, rejected = counter.split(ids.select("post_id", "user_id", label=label), cells, faults)
        yield rows, len(rejected)
    counter.check()
