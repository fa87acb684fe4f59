"""Write a file as a draft, and move it into place once it is whole."""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from pgent_lib.core.errors import PgentError

PREFIX = ".draft."


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, which then replaces `path`. Open readers keep the old file.

    Each draft has a hidden folder that only its owner can enter, so that writers share nothing, and what a killed one
    leaves, a database's journal included, stays private until the next writer of that file deletes it.
    """
    require_folder(path)
    _delete_abandoned(path)
    with (
        tempfile.TemporaryDirectory(prefix=f"{PREFIX}{path.name}.", dir=path.parent) as folder,
        _lock(Path(folder)),
    ):
        draft = Path(folder, path.name)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        try:
            draft.replace(path)
        except PermissionError:  # Windows, while the old file is open
            raise PgentError(f"{path} cannot be replaced. Close the program that has it open, and try again.") from None


def require_folder(path: Path) -> None:
    if not path.parent.is_dir():
        raise PgentError(f"The folder {path.parent} does not exist. Create it, or choose another place.")


def drafts_of(path: Path) -> list[Path]:
    return list(path.parent.glob(f"{PREFIX}{glob.escape(path.name)}*"))


def delete_draft(draft: Path) -> None:
    """Version 0.2.0's drafts were plain files."""
    if draft.is_dir():
        shutil.rmtree(draft)
    else:
        draft.unlink(missing_ok=True)


def _delete_abandoned(path: Path) -> None:
    """A writer locks its folder before it writes, so a draft in an unlocked folder is a dead writer's."""
    for draft in drafts_of(path):
        with suppress(OSError):  # it is in use, or another user's
            if (draft / path.name).exists():
                with _lock(draft).acquire(blocking=False):
                    (draft / path.name).unlink()
                delete_draft(draft)
            elif draft.name == PREFIX + path.name:
                delete_draft(draft)


def _lock(folder: Path) -> FileLock:
    return FileLock(folder / ".lock", mode=0o600)
