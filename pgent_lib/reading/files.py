"""The files that a user means by a list of files, folders and globs."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path, PurePath

from pgent_lib.core.errors import PgentError

_DATA = re.compile(
    r"\.((nd|geo)?json[ls]?|csv|tsv|txt|parquet|xlsx?|ods|gz|bz2|zst|xz|zip)(\.\d+)?$|^tweets?(-part\d+)?\.js$"
)
_NOT_DATA = re.compile(r"(readme|licen[cs]e)\b|~\$")


def find_files(patterns: Iterable[str | Path]) -> list[Path]:
    """Each file once, sorted. A folder gives the data files at any depth below it."""
    found: dict[Path, Path] = {}
    for pattern in patterns:
        path = Path(pattern).expanduser()
        matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        files = [file for match in matches for file in _files_at(match)]
        if not files and path.is_dir():
            raise PgentError(f"The folder {pattern} holds no JSON, CSV, Parquet or Excel file. Name the files to read.")
        if not files:
            raise PgentError(f"No file matches {pattern}. Check the path.")
        found |= {file.resolve(): file for file in files}
    if not found:
        raise PgentError("No file was given. Name a file, a folder or a glob.")
    return sorted(found.values())


def is_data_file(path: PurePath) -> bool:
    """Whether to read a file that merely lies in a folder or a zip. `path` is relative to that."""
    name = path.name.lower()
    hidden = any(part.startswith((".", "__MACOSX")) for part in path.parts)
    return bool(_DATA.search(name)) and not hidden and not _NOT_DATA.match(name)


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    homes = {settings.parent for settings in path.rglob("pgent.toml")} - {path}  # their files are results
    files = (file for file in path.rglob("*") if is_data_file(file.relative_to(path)) and file.is_file())
    return [file for file in files if homes.isdisjoint(file.parents)]
