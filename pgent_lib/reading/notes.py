"""What reading found that the user should know. Cheap to import."""

from collections.abc import Iterable
from pathlib import PurePath

_MOST_TOLD = 10


def grouped(notes: Iterable[tuple[str, str]]) -> list[str]:
    """Each note once, after the name of its first file."""
    files: dict[str, list[str]] = {}
    for file, note in notes:
        files.setdefault(note, []).append(file)
    lines = [
        f"{PurePath(first).name}{f' and {len(others):,} more' if others else ''}: {note}"
        for note, (first, *others) in files.items()
    ]
    return lines[:_MOST_TOLD] + [f"There are {len(lines) - _MOST_TOLD:,} more such notes."] * (len(lines) > _MOST_TOLD)
