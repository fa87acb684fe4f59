"""`pgent status`."""

import click

from pgent_assets.cli.common import home_option, say
from pgent_assets.home.paths import Home


@click.command()
@home_option
def status(home: Home) -> None:
    """Show slots done and stale, rejected rows and budget spent."""
    from pgent_assets.home.database import LockedError
    from pgent_assets.home.opening import open_store
    from pgent_assets.insight import summary
    from pgent_assets.release.summary import about_budget

    try:
        with open_store(home, read_only=True, wait=None) as store:
            say(summary.about_input(store), summary.about_slots(store))
            say(summary.about_results(store), about_budget(store))
    except LockedError as busy:
        say([f"{busy} Ask again when it has finished."])
