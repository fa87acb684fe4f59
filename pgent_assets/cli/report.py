"""`pgent report`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from pgent_assets.cli.common import OUT_FILE, home_option, say, working_in
from pgent_assets.home.paths import Home

if TYPE_CHECKING:
    pass


@click.command()
@click.option("--out", type=OUT_FILE, help="The page.  [default: report.html or public_report.html in the home]")
@click.option("--public", is_flag=True, help="Build it from the public file alone, so that it is safe to share.")
@home_option
def report(out: Path | None, public: bool, home: Home) -> None:
    """Make one self-contained HTML page, with a map of the results."""
    if public:
        from pgent_assets.home.opening import released_file
        from pgent_assets.insight import reporting

        out = out or home.path / "public_report.html"
        reporting.save(reporting.public_content(released_file(home, "public")), out)
        say([f"Public report, safe to share: {out}"])
        return
    from pgent_assets.orchestration.launch import materialize

    home.require_data()
    out = out or home.report
    with working_in(home) as store:
        materialize(store, {"report": {"out": str(out.resolve())}})
    say([f"Private report, not to be shared: {out}", "Open it in a browser. --public makes one that is safe to share."])
