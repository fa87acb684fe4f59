"""`pgent forget`."""

import click

from pgent_assets.cli.common import home_option, say, warn, working_in
from pgent_assets.home.paths import Home


@click.command()
@click.argument("user_ids", metavar="USER_ID...", nargs=-1, required=True)
@home_option
def forget(user_ids: tuple[str, ...], home: Home) -> None:
    """Erase authors, named by id or handle, from the warehouse and the public file, for good."""
    from pgent_assets.ingestion import withdrawals
    from pgent_assets.orchestration import pipeline

    home.require_data()
    with working_in(home) as store:
        try:
            erased = [withdrawals.forget(store, name.strip()) for name in dict.fromkeys(user_ids)]
        finally:
            pipeline.ingest(store, [])
    if unknown := [str(position) for position, count in enumerate(erased, start=1) if not count]:
        warn(f"Nothing is stored for argument {', '.join(unknown)}. Check the spelling. It is blocked all the same.")
    say(
        [
            f"Erased {sum(erased):,} posts and readings. No file brings those authors back.",
            "Their spending stays counted. `pgent run` recomputes what was derived from them.",
            "Your input files, and exports and reports saved elsewhere, are not changed.",
        ]
    )
