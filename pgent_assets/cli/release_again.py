"""`pgent release-again`."""

import datetime as dt

import click

from pgent_assets.cli.common import Consent, day_options, home_option, set_option, spending_options
from pgent_assets.cli.release import release_posts
from pgent_assets.home.paths import Home


@click.command("release-again")
@day_options(required=True)
@spending_options
@set_option
@home_option
def release_again(
    first_day: dt.date, last_day: dt.date, consent: Consent, assignments: tuple[str, ...], home: Home
) -> None:
    """Draw anew for released slots, and charge their authors again.

    Authors who have no budget or draw left keep their old rows. A slot that was drawn again is not drawn a third time
    until its geocodes or epsilon have changed.
    """
    release_posts(home, assignments, consent, first_day, last_day, again=True)
