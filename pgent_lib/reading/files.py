"""The files that a user means by a list of files, folders and globs."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from pgent_lib.core.errors import PgentError

_DATA = re.compile(
    r"\.((nd|geo)?json[ls]?|csv|tsv|tab|txt|(geo)?parquet|xlsx?|ods|gz|bz2|zst|xz|zip|tar|tgz)(\.\d+)?$"
    r"|^tweets?(-part\d+)?\.js$"
)
_NOT_DATA = re.compile(r"(readme|licen[cs]e)\b|~\$")
_HIDDEN = (".", "__MACOSX")


def find_inputs(patterns: Iterable[str | Path]) -> list[Path]:
    """The files and the folders, each of which has some data file."""
    found: list[Path] = []
    for pattern in patterns:
        path = Path(pattern).expanduser()
        matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        inputs = [match for match in matches if any(_files_at(match))]
        if not inputs and path.is_dir():
            raise PgentError(f"The folder {pattern} holds no JSON, CSV, Parquet or Excel file. Name the files to read.")
        if not inputs:
            raise PgentError(f"No file matches {pattern}. Check the path.")
        found += inputs
    return found


def find_files(patterns: Iterable[str | Path]) -> list[Path]:
    """Each file once, sorted. A folder gives the data files at any depth below it."""
    found = {os.path.realpath(file): file for path in find_inputs(patterns) for file in _files_at(path)}
    if not found:
        raise PgentError("No file was given. Name a file, a folder or a glob.")
    return sorted(found.values())


def is_data_file(path: PurePath) -> bool:
    """Whether to read a file that merely lies in a folder or an archive. `path` is relative to that."""
    name = path.name.lower()
    return bool(_DATA.search(name)) and not any(p.startswith(_HIDDEN) for p in path.parts) and not _NOT_DATA.match(name)


def _files_at(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, folders, names in os.walk(path):
        is_home = "pgent.toml" in names and Path(folder) != path  # its files are results
        folders[:] = [] if is_home else [name for name in folders if not name.startswith(_HIDDEN)]
        files = (Path(folder, name) for name in names if not is_home and is_data_file(PurePath(name)))
        yield from filter(Path.is_file, files)
