"""Write a user's `--out` as a table or a figure, and say who may see it."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import polars as pl

from pgent_assets.home import paths
from pgent_assets.home.database import Connection
from pgent_assets.home.input_state import city_name
from pgent_assets.home.store import Store
from pgent_lib.catalog.counts import COUNTS
from pgent_lib.catalog.table import Database, Table
from pgent_lib.core.drafts import require_folder
from pgent_lib.counts.areas import Areas
from pgent_lib.export import TABLE_SUFFIXES, Layer, outlines, write_layers
from pgent_lib.figures import FIGURE_SUFFIXES, Wording, region_title

if TYPE_CHECKING:
    from pgent_lib.figures.page import Page

SUFFIXES = (*TABLE_SUFFIXES, *FIGURE_SUFFIXES)
_FURTHER_SHEET = "P-GENT, a further sheet"
_MARKS = {"warehouse": "Private: not for publication", "restricted": "Restricted: not for publication"}
_AUDIENCES = {
    "warehouse": "Private: not for publication. It is exact, with no noise.",
    "restricted": "It is restricted: not for publication, and only for people under a data agreement.",
    "public": "It is made from the public file alone, and may be published.",
}


@dataclass(frozen=True)
class Output:
    """A file to write, and how to word it. Making one refuses a bad path, so make it before any work."""

    home: paths.Home
    path: Path
    show: str | None = None
    title: str | None = None
    credit: str | None = None
    source: Database = "warehouse"
    city: str | None = None

    def __post_init__(self) -> None:
        paths.check_output(self.home, self.path, SUFFIXES)
        require_folder(self.path)

    def of(self, reader: Connection, source: Database) -> Self:
        """The same, for data from that file."""
        credit = " ".join(
            filter(None, ["The data is synthetic." * bool(reader.meta(source, "synthetic")), self.credit])
        )
        city = title_of(reader) if isinstance(reader, Store) else reader.meta(source, "city")
        return replace(self, source=source, credit=credit or None, city=city)

    @property
    def wording(self) -> Wording:
        return Wording(self.title, self.credit, _MARKS.get(self.source), self.city)

    @property
    def is_figure(self) -> bool:
        return self.path.suffix.lower() in FIGURE_SUFFIXES

    def write(self, layers: Iterable[Layer], table: str, *, geoparquet: bool = True) -> list[str]:
        sizes = []

        def counted() -> Iterator[Layer]:
            for layer in layers:
                sizes.append(len(layer.rows))
                yield layer

        with paths.output(self.home, self.path, SUFFIXES, public=self.source == "public") as draft:
            write_layers(counted(), draft, table, _MARKS.get(self.source, "Public"), geoparquet=geoparquet)
        return [f"Wrote {sum(sizes):,} rows to {self.path}", _AUDIENCES[self.source]]

    def draw(self, pages: Iterable["Page"]) -> list[str]:
        """Pages after the first get -2, -3 and so on in their names. Together they replace an earlier figure's."""
        with ExitStack() as drafts:
            for number, page in enumerate(pages, start=1):
                path = self.path.with_stem(f"{self.path.stem}-{number}") if number > 1 else self.path
                draft = drafts.enter_context(paths.output(self.home, path, SUFFIXES, public=self.source == "public"))
                page.save(draft, _FURTHER_SHEET if number > 1 else "P-GENT")
            for sheet in self._further_sheets():
                sheet.unlink(missing_ok=True)
        more = f", with further sheets up to {path.name}" if number > 1 else ""
        lines = [f"Drew {self.path}{more}", _AUDIENCES[self.source]]
        if (following := self.path.with_stem(f"{self.path.stem}-{number + 1}")).exists():
            lines.append(f"{following.name} is another file, and no part of this figure.")
        return lines

    def _further_sheets(self) -> list[Path]:
        """Those of an earlier figure of this name. Their metadata tells them from a user's own `map-2017.png`."""
        numbered = self.path.parent.glob(f"{glob.escape(self.path.stem)}-[0-9]*{self.path.suffix}")
        return [
            file
            for file in numbered
            if file.stem.removeprefix(f"{self.path.stem}-").isdigit()
            and os.access(file, os.R_OK)
            and _FURTHER_SHEET.encode() in file.read_bytes()
        ]


def title_of(store: Store) -> str | None:
    """The city or the region that a home is about."""
    return region_title("; ".join(store.settings.mentions.region)) if store.settings.is_regional else city_name(store)


def write_counts(output: Output, table: Table, series: list[tuple[pl.DataFrame, Areas]]) -> list[str]:
    """Write any number of series as a table, or draw one."""
    if not output.is_figure:
        return output.write((outlines(rows, areas) for rows, areas in series), table.name)
    from pgent_lib.figures import counts  # Matplotlib is slow to load

    ((rows, areas),) = series
    return output.draw(
        counts.pages(COUNTS.completed(rows) if table is COUNTS else rows, areas, output.wording, output.show)
    )
