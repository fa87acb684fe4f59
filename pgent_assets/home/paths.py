"""A home: the folder that holds the settings and files of one city or region."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from pgent_lib.catalog.table import Database
from pgent_lib.core.drafts import replacing
from pgent_lib.core.errors import PgentError


@dataclass(unsafe_hash=True)
class Home:
    path: Path

    def __post_init__(self) -> None:
        self.settings = self.path / "pgent.toml"
        self.inbox = self.path / "inbox"
        self.report = self.path / "report.html"
        self.dagster = self.path / "dagster"
        self.span = self.dagster / "span.json"  # the first and last slot, which Dagster can read during a run
        self.fetched = self.path / "openstreetmap.zip"
        self.spill = self.path / ".spill"
        self.lock = self.path / ".lock"
        self.unfinished = self.path / ".unfinished"  # exists from a change of the ledger until all files have followed
        self.inferred = self.path / ".inferred.json"  # the box, zone and region that the user did not state
        self.outputs = self.path / ".outputs.json"  # lists the private reports and exports, for `forget`

    @classmethod
    def locate(cls, path: str | Path | None = None) -> Self:
        return cls(Path(path or os.environ.get("PGENT_HOME") or "pgent_home").expanduser().resolve())

    def spelled(self) -> str:
        """The path as a user would give it to `--home` in the current folder."""
        return str(self.path.relative_to(Path.cwd()) if self.path.is_relative_to(Path.cwd()) else self.path)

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

    def file(self, database: Database) -> Path:
        return self.path / f"{database}.duckdb"

    def read_outputs(self) -> list[Path]:
        files = json.loads(self.outputs.read_text())["files"] if self.outputs.exists() else []
        return [self.path / file for file in files]

    def save_outputs(self, files: Collection[Path]) -> None:
        """Write the list of outputs. Paths in the home are stored relative to it, so that it can be moved."""
        names = {str(file.relative_to(self.path) if file.is_relative_to(self.path) else file) for file in files}
        with replacing(self.outputs) as draft:
            draft.touch(0o600)
            draft.write_text(json.dumps({"format_version": 2, "files": sorted(names)}))

    def read_inferred(self, section: str = "city") -> dict[str, Any]:
        return json.loads(self.inferred.read_text()).get(section, {}) if self.inferred.exists() else {}

    def save_inferred(self, values: dict[str, Any], section: str = "city") -> None:
        sections = {name: self.read_inferred(name) for name in ("city", "mentions")} | {section: values}
        with replacing(self.inferred) as draft:
            draft.write_text(json.dumps({"format_version": 3, **sections}))

    def read_span(self) -> dict[str, Any]:
        return json.loads(self.span.read_text()) if self.span.exists() else {}

    def inbox_files(self) -> list[Path]:
        """The files in the inbox, except hidden ones and unfinished downloads."""
        return sorted(
            file
            for file in self.inbox.rglob("*")
            if file.is_file()
            and file.suffix not in (".part", ".tmp")
            and not any(part.startswith(".") for part in file.relative_to(self.inbox).parts)
        )


def log_of(database_file: Path) -> Path:
    """The path of a DuckDB file's write-ahead log."""
    return database_file.with_name(f"{database_file.name}.wal")


def check_output(home: Home, path: Path, suffixes: Collection[str]) -> None:
    """Refuse an `--out` of an unknown kind, or one that would replace or feed one of the home's own files."""
    path = path.resolve()
    if path.parent == home.path and (path.name.startswith(".") or ".duckdb" in path.name or path == home.settings):
        raise PgentError(f"{path} is one of the home's own files. Give --out another name.")
    if path.is_relative_to(home.inbox) or path.is_relative_to(home.dagster):
        raise PgentError(f"{path} is in one of the home's own folders. Give --out another place.")
    if path.suffix.lower() not in suffixes:
        raise PgentError(f"--out must end in {' or '.join(suffixes)}.")


@contextmanager
def output(home: Home, path: Path, suffixes: Collection[str], *, public: bool = False) -> Iterator[Path]:
    """Yield a draft for a user's `--out`. Unless it is `public`, it is owner-only and listed for `forget`."""
    check_output(home, path, suffixes)
    with replacing(path) as draft:
        if home.path.is_dir() and not public:
            with FileLock(home.path / ".outputs.lock"):
                home.save_outputs({*home.read_outputs(), path.parent.resolve() / path.name})
        draft.touch(0o600)
        yield draft
        draft.chmod(0o644 if public else 0o600)
