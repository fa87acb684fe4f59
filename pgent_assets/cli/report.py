"""`pgent report`."""

from pathlib import Path
from typing import Any

import click

from pgent_assets.cli.common import OUT_FILE, home_option, say, working_in
from pgent_assets.home.paths import Home


@click.command()
@click.option("--out", type=OUT_FILE, help="The page.  [default: report.html or public_report.html in the home]")
@click.option("--public", is_flag=True, help="Build it from the public file alone, so that it is safe to share.")
@click.option(
    "--tiles",
    metavar="URL",
    help="Offer an online map, as https://HOST/{z}/{x}/{y}.png. Its requests tell that server where the reader looks.",
)
@click.option("--tiles-credit", metavar="TEXT", help="The credit line that those tiles require.")
@home_option
def report(out: Path | None, home: Home, **options: Any) -> None:
    """Make one self-contained HTML page, with a map of the results."""
    from pgent_assets.home.opening import released_file
    from pgent_assets.insight import reporting

    options["out"] = out and str(out.resolve())
    request = reporting.Request.checked(home, **options)
    if options["public"]:  # without Dagster or the home's lock, so that whoever has only the public file can do it
        request.save(content := reporting.public_content(released_file(home, "public")), home)
        audience = "with maps of an earlier version that can show geotags" if content.shows_geotags else "safe to share"
        say([f"Public report, {audience}: {request.out}"])
        return
    from pgent_assets.orchestration.launch import materialize

    home.require_data()
    with working_in(home) as store:
        materialize(store, {"report": options})
    say(
        [
            f"Private report, not to be shared: {request.out}",
            "Open it in a browser. --public makes one that is safe to share.",
        ]
    )
