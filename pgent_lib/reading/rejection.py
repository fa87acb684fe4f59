"""Sets bad rows aside with their reasons, and turns a fault of the whole file into one message."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import polars as pl

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.limits import BATCH_ROWS
from pgent_lib.reading.settings import ReadingSettings
from pgent_lib.reading.sources import DAMAGE, Source, sources_in

T = TypeVar("T")

REJECTED = pl.Schema({"file": pl.String(), "line": pl.Int64(), "reason": pl.String()})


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
        rejected = reasons.drop_nulls("reason").with_columns(file=pl.lit(self.file)).select(REJECTED.names())
        self.kept += len(rows) - len(rejected)
        for reason, count, line in (
            rejected.group_by("reason", maintain_order=True).agg(pl.len(), pl.min("line")).rows()
        ):
            self.reasons[reason] += count
            self.first_lines.setdefault(reason, line)
        return rows.filter(reasons["reason"].is_null()) if len(rejected) else rows, rejected

    @property
    def is_hopeless(self) -> bool:
        return not self.kept and self.reasons.total() >= BATCH_ROWS

    def check(self) -> None:
        rejected = self.reasons.total()
        if rejected > self.kept:
            [(reason, _)] = self.reasons.most_common(1)
            raise PgentError(
                f"{rejected:,} of {rejected + self.kept:,} rows were rejected, so none is loaded. "
                f"The commonest cause, first at line {self.first_lines[reason]}: {reason}."
            )


def read_sources(
    path: str | Path, noun: str, settings: ReadingSettings, read: Callable[[Source, ReadingSettings], Iterator[T]]
) -> Iterator[T]:
    """Gives each failure the file's name. The libraries' own messages may quote data, so they are left out."""
    name, is_empty = path, True
    try:
        for source in sources_in(Path(path), settings.max_expansion_ratio):
            name = source.name
            for batch in read(source, settings):
                is_empty = False
                yield batch
            name = path
        if is_empty:
            raise PgentError(f"it holds no {noun}. Export it again, or leave it out.")
    except PgentError as error:
        cause = str(error)
    except DAMAGE as error:
        cause = (
            f"{(getattr(error, 'strerror', None) or 'it is damaged or cut off').lower()}. Check it, or copy it again."
        )
    except pl.exceptions.PolarsError:
        cause = (
            "a column holds the wrong kind of data, such as lists where numbers or text belong. "
            "Convert it, or name the right column under [reading] in pgent.toml."
        )
    else:
        return
    raise PgentError(f"Cannot read {name}: {cause}")
