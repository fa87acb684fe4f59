"""A home: the folder that holds one city's settings and files."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pgent_assets.catalog.table import Database
from pgent_lib.errors import PgentError


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def locate(cls, path: str | Path | None = None) -> Self:
        return cls(Path(path or os.environ.get("PGENT_HOME") or "pgent_home").expanduser().resolve())

    def create(self) -> None:
        if self.path.is_file():
            raise PgentError(f"{self.path} is a file. --home takes the folder that holds pgent.toml.")
        self.path.mkdir(parents=True, exist_ok=True)
        for folder in (self.inbox, self.dagster):
            folder.mkdir(mode=0o700, exist_ok=True)

    def require_data(self) -> None:
        if not (self.file("warehouse").exists() or self.file("ledger").exists()):
            raise PgentError(
                f"{self.path} holds no data. Try `pgent demo` or `pgent run FILE`, or pass another --home."
            )

    def require_public(self) -> Path:
        if not self.file("public").exists():
            raise PgentError(f"{self.path} has no public file yet. `pgent run` makes it.")
        return self.file("public")

    def file(self, database: Database) -> Path:
        return self.path / f"{database}.duckdb"

    @property
    def settings(self) -> Path:
        return self.path / "pgent.toml"

    @property
    def inbox(self) -> Path:
        return self.path / "inbox"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def dagster(self) -> Path:
        return self.path / "dagster"

    @property
    def span(self) -> Path:
        """The first and last slot, kept outside the warehouse so that Dagster can load while a run holds it."""
        return self.dagster / "span.json"

    @property
    def lock(self) -> Path:
        return self.path / ".lock"

    def read_span(self) -> dict[str, Any]:
        return json.loads(self.span.read_text()) if self.span.exists() else {}

    def inbox_files(self) -> list[Path]:
        """Hidden files and unfinished downloads are passed over."""
        return sorted(
            file
            for file in self.inbox.rglob("*")
            if file.is_file()
            and file.suffix not in (".part", ".tmp")
            and not any(part.startswith(".") for part in file.relative_to(self.inbox).parts)
        )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the file's place only once it is whole. Open readers keep the old one."""
    if not path.parent.is_dir():
        raise PgentError(f"The folder {path.parent} does not exist. Create it, or choose another place.")
    draft = path.with_name(f".draft.{path.name}")
    leftovers = draft, draft.with_name(f"{draft.name}.wal")
    try:
        for file in leftovers:
            file.unlink(missing_ok=True)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        for file in leftovers:
            file.unlink(missing_ok=True)
