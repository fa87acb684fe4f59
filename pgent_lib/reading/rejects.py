"""Reject bad rows with their reasons, and turn a fault of a whole file into one message that names it."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import polars as pl
import pyarrow as pa

from pgent_lib.catalog.posts import REJECTED_ROWS
from pgent_lib.core.errors import PgentError
from pgent_lib.reading.sources import BATCH_ROWS, READ_ERRORS, NothingToRead, Source, sources_in
from pgent_lib.settings import ReadingSettings

T = TypeVar("T")

NOT_A_POST = "the record is no post: it has "


@dataclass
class RowCounter:
    """Counts one source's kept and rejected rows, and refuses the source if most are rejected."""

    file: str
    kept: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    first_lines: dict[str, int] = field(default_factory=dict)

    def split(
        self, rows: pl.DataFrame, cells: pl.DataFrame, faults: dict[str, pl.Series]
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Split rows into the kept and the rejected. `faults` has a mask for each reason, and a row gets its first."""
        found = [pl.when(mask).then(pl.lit(reason)) for reason, mask in faults.items() if mask.any()]
        reasons = cells.select("line", reason=pl.coalesce(pl.col("fault").cast(pl.String), *found))
        rejected = reasons.drop_nulls("reason").with_columns(file=pl.lit(self.file)).select(REJECTED_ROWS.names)
        self.kept += len(rows) - len(rejected)
        for counted in rejected.group_by("reason", maintain_order=True).agg(pl.len(), pl.min("line")).rows():
            self.add_rejected(*counted)
        return rows.filter(reasons["reason"].is_null()) if len(rejected) else rows, rejected

    def add_rejected(self, reason: str, rows: int, first_line: int) -> None:
        self.reasons[reason] += rows
        self.first_lines.setdefault(reason, first_line)

    @property
    def should_give_up(self) -> bool:
        return not self.kept and self.reasons.total() >= BATCH_ROWS

    def check(self) -> None:
        rejected = self.reasons.total()
        if rejected > self.kept:
            [(reason, _)] = self.reasons.most_common(1)
            if not self.kept and reason.startswith(NOT_A_POST):
                raise NothingToRead(f"it holds no posts: its records have {reason.removeprefix(NOT_A_POST)}.")
            raise PgentError(
                f"{rejected:,} of {rejected + self.kept:,} rows were rejected, so none is loaded. "
                f"The commonest cause, first at line {self.first_lines[reason]}: {reason}."
            )


class UnreadableFile(PgentError):
    """A refusal whose message names its file."""


class SkippedFile(UnreadableFile):
    """The file has nothing to read."""


@contextmanager
def with_file_name(name: object) -> Iterator[None]:
    """Put the file's name before each failure. The libraries' own messages may quote data, so they are left out."""
    try:
        yield
    except UnreadableFile:
        raise
    except PgentError as error:
        refusal = SkippedFile if isinstance(error, NothingToRead) else UnreadableFile
        raise refusal(f"Cannot read {name}: {error}") from None
    except (*READ_ERRORS, pa.ArrowException) as error:
        cause = (getattr(error, "strerror", None) or "it is damaged or cut off").lower()
        raise UnreadableFile(f"Cannot read {name}: {cause}. Check it, or copy it again.") from None
    except pl.exceptions.PolarsError:
        raise UnreadableFile(
            f"Cannot read {name}: a column holds the wrong kind of data, such as lists where numbers or text belong. "
            "Convert it, or name the right column under [reading] in pgent.toml."
        ) from None


def read_sources(
    path: str | Path, noun: str, settings: ReadingSettings, read: Callable[[Source], Iterator[T]]
) -> Iterator[T]:
    """Apply `read` to a file, or to each member of an archive that is not empty."""
    is_empty = True
    with with_file_name(path):
        for source in sources_in(Path(path), settings.max_expansion_ratio):
            with with_file_name(source.name):
                for batch in read(source) if source.head() or source.name == str(path) else ():
                    is_empty = False
                    yield batch
        if is_empty:
            raise NothingToRead(f"it holds no {noun}. Export it again, or leave it out.")
