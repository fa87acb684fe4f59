"""`pgent explain`."""

import click

from pgent_assets.cli.common import home_option, say, warn
from pgent_assets.home.paths import Home


@click.command()
@click.argument("post_id")
@home_option
def explain(post_id: str, home: Home) -> None:
    """Show a post's candidates and the evidence for each."""
    from pgent_assets.home.opening import open_store
    from pgent_assets.insight.explaining import explain_post

    with open_store(home, read_only=True, wait=warn) as store:
        say(explain_post(store, post_id))
