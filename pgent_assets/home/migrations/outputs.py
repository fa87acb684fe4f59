"""Format 1 kept no list of the reports and exports that it wrote, so those in the home are known by their marks."""

from pathlib import Path

from pgent_assets.home.paths import Home

_PEEK_BYTES = 16_384
_MARKS = {
    ".html": [b"P-GENT report, format version 1", b"P-GENT private report"],
    ".csv": [b"post_id,slot,lat,lon,epsilon,edition"],
    ".geojson": [b'"post_id"', b'"epsilon"', b'"edition"'],
    ".parquet": [b"post_id", b"epsilon", b"edition"],
}


def list_old_outputs(home: Home) -> None:
    files = (file for file in home.path.rglob("*") if file.suffix.lower() in _MARKS and file.is_file())
    ours = [file for file in files if not file.is_relative_to(home.inbox) and _has_marks(file)]
    if ours:
        home.save_outputs([*home.read_outputs(), *ours])


def _has_marks(file: Path) -> bool:
    with file.open("rb") as stream:
        if file.suffix.lower() == ".parquet":  # its columns are named at the end
            stream.seek(max(file.stat().st_size - _PEEK_BYTES, 0))
        sample = stream.read(_PEEK_BYTES)
    return all(mark in sample for mark in _MARKS[file.suffix.lower()])
