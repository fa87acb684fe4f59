"""`pgent forget`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from pgent_assets.cli import options
from pgent_assets.cli.terminal import Workspace, say, warn
from pgent_assets.home.paths import Home
from pgent_lib.core.errors import PgentError

if TYPE_CHECKING:
    from pgent_assets.home.store import Store


@click.command()
@click.argument("user_ids", metavar="USER_ID...", nargs=-1, required=True)
@options.home
def forget(user_ids: tuple[str, ...], home: Home) -> None:
    """Erase people, named by id or handle, from every file that P-GENT wrote in the home, for good."""
    from pgent_assets.ingestion import withdrawals

    names = list(dict.fromkeys(name.strip() for name in user_ids))
    with Workspace(home).open() as store:
        earlier = [withdrawals.is_forgotten(store, name) for name in names]
        before = _rows(store)
        (computed,) = store.rows("SELECT min(slot)::DATE, max(slot)::DATE FROM progress")
        known = withdrawals.forget(store, names)
        erased = before - _rows(store)
        inbox = withdrawals.inbox_files_with_forgotten(store)
        if erased:
            _recompute(store, computed)
    if unknown := [str(number + 1) for number in range(len(names)) if not (known[number] or earlier[number])]:
        warn(f"Nothing is stored for argument {', '.join(unknown)}. Check the spelling. It is blocked all the same.")
    again, elsewhere = "They were forgotten before, and the erasure is complete.", home.read_outputs()
    done = again if all(earlier) else f"Erased {erased:,} posts and readings."
    say(
        [
            f"{done} No file brings those people back.",
            "Their draws and post ids have left the ledger, and their spending stays counted under a keyed hash.",
            "Private reports and exports in the home are deleted. Input files and other people's texts are unchanged.",
        ],
        _listed("These files in the inbox hold posts of forgotten people. Edit or delete them:", inbox),
        _listed("These reports and exports lie outside the home. Delete them and make them again:", elsewhere),
    )


def _rows(store: "Store") -> int:
    return store.value("SELECT (SELECT count(*) FROM posts) + (SELECT count(*) FROM readings)")


def _recompute(store: "Store", days: tuple) -> None:
    """Other people's results went with the geotags that they rested on, and come back without them."""
    from pgent_assets.orchestration import pipeline

    try:
        pipeline.ingest(store, [])
        if days[0]:
            pipeline.run(store, [], *days, release=False)
    except PgentError as error:
        warn(f"The other results could not be computed again. {error}")


def _listed(heading: str, files: list[Path]) -> list[str]:
    return [heading, *(f"  {file}" for file in files)] if files else []
