"""`pgent status`."""

import click

from pgent_assets.cli.common import home_option, say
from pgent_assets.home.paths import Home


@click.command()
@home_option
def status(home: Home) -> None:
    """Show slots done and stale, rejected rows and budget spent."""
    from pgent_assets.home.database import LockedError
    from pgent_assets.home.store import open_store
    from pgent_assets.insight import summary

    try:
        with open_store(home, read_only=True, wait=None) as store:
            store.check_ledger()
            say(*(part(store) for part in (summary.about_posts, summary.about_city, summary.about_slots)))
            say(summary.about_results(store), summary.about_budget(store))
    except LockedError as busy:
        say([f"{busy} Ask again when it has finished."])
