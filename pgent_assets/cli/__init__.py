"""The `pgent` command. A subcommand imports the library when it runs, which keeps `--help` and `status` quick."""

import atexit
import ctypes
import gc
import os
import sys
from contextlib import suppress

import click

from pgent_assets.cli import demo, forget, heatmap, mentions, places, ranker, release, results, run

_M_ARENA_MAX = -8  # from malloc.h
_COMMANDS = [
    *(demo.demo, run.run, run.ingest, mentions.mentions, run.status, run.ui, places.places, places.not_places),
    *(results.counts, results.export, results.report, ranker.evaluate, ranker.explain, ranker.train),
    *(release.release, release.release_again, heatmap.heatmap, forget.forget),
]


@click.group(commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="pgent")
def pgent() -> None:
    """Put social-media posts on the map, and publish the result without exposing their authors.

    It estimates where in a city a post was written, and finds the places that its text and its author's profile name.
    """


def main() -> None:
    gc.set_threshold(2_000_000)  # the libraries' millions of import-time objects are not worth scanning
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our own threads fill the cores, and its idle ones spin
    atexit.register(gc.freeze)
    with suppress(AttributeError, TypeError):  # only glibc has it, and only there does each thread hoard what it frees
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    try:
        pgent()
    except Exception as error:
        if os.environ.get("PGENT_DEBUG"):
            raise
        from pgent_assets.home.failures import safe_message

        sys.exit(f"Error: {safe_message(error)}")
