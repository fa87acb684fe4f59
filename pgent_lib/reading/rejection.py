"""Sets bad rows aside with their reasons, and turns a fault of the whole file into one message."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import polars as pl

from pgent_lib.catalog.posts import REJECTED_ROWS
from pgent_lib.core.errors import PgentError
from pgent_lib.reading.limits import BATCH_ROWS
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import DAMAGE, NothingToRead, Source, sources_in

T = TypeVar("T")

SOMETHING_ELSE = "the record is no post: it has "


@dataclass
class Tally:
    """Of one source."""

    file: str
    kept: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    first_lines: dict[str, int] = field(default_factory=dict)

    def split(
        self, rows: pl.DataFrame, cells: pl.DataFrame, faults: dict[str, pl.Series]
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The good rows and the rejected ones, each of which gets its first fault."""
        found = [pl.when(mask).then(pl.lit(reason)) for reason, mask in faults.items() if mask.any()]
        reasons = cells.select("line", reason=pl.coalesce(pl.col("fault").cast(pl.String), *found))
        rejected = reasons.drop_nulls("reason").with_columns(file=pl.lit(self.file)).select(REJECTED_ROWS.names)
        self.kept += len(rows) - len(rejected)
        for counted in rejected.group_by("reason", maintain_order=True).agg(pl.len(), pl.min("line")).rows():
            self.count(*counted)
        return rows.filter(reasons["reason"].is_null()) if len(rejected) else rows, rejected

    def count(self, reason: str, rows: int, first_line: int) -> None:
        self.reasons[reason] += rows
        self.first_lines.setdefault(reason, first_line)

    @property
    def is_hopeless(self) -> bool:
        return not self.kept and self.reasons.total() >= BATCH_ROWS

    def check(self) -> None:
        rejected = self.reasons.total()
        if rejected > self.kept:
            [(reason, _)] = self.reasons.most_common(1)
            if not self.kept and reason.startswith(SOMETHING_ELSE):
                raise NothingToRead(f"it holds no posts: its records have {reason.removeprefix(SOMETHING_ELSE)}.")
            raise PgentError(
                f"{rejected:,} of {rejected + self.kept:,} rows were rejected, so none is loaded. "
                f"The commonest cause, first at line {self.first_lines[reason]}: {reason}."
            )


def nothing_in(noun: str) -> NothingToRead:
    return NothingToRead(f"it holds no {noun}. Export it again, or leave it out.")


class Unreadable(PgentError):
    """A file's fault, with its name."""


class PassedOver(Unreadable):
    """Of a file that has nothing to read."""


@contextmanager
def naming(name: object) -> Iterator[None]:
    """Gives each failure the file's name. The libraries' own messages may quote data, so they are left out."""
    try:
        yield
    except Unreadable:
        raise
    except PgentError as error:
        raise (PassedOver if isinstance(error, NothingToRead) else Unreadable)(f"Cannot read {name}: {error}") from None
    except DAMAGE as error:
        cause = (getattr(error, "strerror", None) or "it is damaged or cut off").lower()
        raise Unreadable(f"Cannot read {name}: {cause}. Check it, or copy it again.") from None
    except pl.exceptions.PolarsError:
        raise Unreadable(
            f"Cannot read {name}: a column holds the wrong kind of data, such as lists where numbers or text belong. "
            "Convert it, or name the right column under [reading] in pgent.toml."
        ) from None


def read_sources(
    path: str | Path, noun: str, settings: ReadingSettings, read: Callable[[Source, ReadingSettings], Iterator[T]]
) -> Iterator[T]:
    """All that a file holds. Of an archive's members only an empty one is passed over."""
    is_empty = True
    with naming(path):
        for source in sources_in(Path(path), settings.max_expansion_ratio):
            with naming(source.name):
                for batch in read(source, settings) if source.head() or source.name == str(path) else ():
                    is_empty = False
                    yield batch
        if is_empty:
            raise nothing_in(noun)
