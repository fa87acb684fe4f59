"""The `pgent` command."""

import atexit
import gc
import os
import sys

import click

from pgent_assets.commands import heatmap, insight, privacy, run, ui


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="pgent")
def pgent() -> None:
    """Estimate where in a city posts were written, and publish the result without exposing their authors."""


for command in (
    *(run.demo, run.ingest, run.run, run.status, ui.ui),
    *(insight.evaluate, insight.explain, insight.report),
    *(privacy.forget, privacy.release_again, privacy.export),
    heatmap.heatmap,
):
    pgent.add_command(command)


def main() -> None:
    gc.set_threshold(2_000_000)  # the libraries' millions of import-time objects are not worth scanning
    atexit.register(gc.freeze)
    try:
        pgent()
    except Exception as error:
        if os.environ.get("PGENT_DEBUG"):
            raise
        from pgent_assets.failures import safe_message

        sys.exit(f"Error: {safe_message(error)}")
