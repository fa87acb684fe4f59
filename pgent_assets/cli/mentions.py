"""The command `mentions`, which needs no home."""

from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pgent_assets.cli import options
from pgent_assets.cli.terminal import say, warn
from pgent_assets.home.paths import Home, output
from pgent_lib.core.errors import PgentError

if TYPE_CHECKING:
    import polars as pl

    from pgent_lib.settings import Settings

_FIRST_BATCHES = 10  # of about 100,000 rows, from which the region is found


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--out", type=options.OUT_FILE, required=True, help="A .csv, .parquet, .geojson or .gpkg file.")
@click.option("--places", metavar="FILE", multiple=True, help="A gazetteer of streets and venues to look for too.")
@click.option("--region", metavar="NAME", multiple=True, help="A country or state that the texts are about, or world.")
@click.option("--set", "assignments", metavar="KEY=VALUE", multiple=True, help="A setting, for this command only.")
@options.home
def mentions(
    files: tuple[str, ...],
    out: Path,
    places: tuple[str, ...],
    region: tuple[str, ...],
    assignments: tuple[str, ...],
    home: Home,
) -> None:
    """Find the places that texts name, anywhere on Earth.

    FILES are tables with a column of text, or exports of posts. They need no author or time. Without --region, it is
    found from the texts. The file that is written is private.
    """
    import polars as pl

    from pgent_assets.home.settings_file import changed
    from pgent_lib.catalog.mentions import MENTIONS
    from pgent_lib.export import TABLE_SUFFIXES, points, write_layers
    from pgent_lib.geoparsing.geoparser import Geoparser
    from pgent_lib.geoparsing.region import find_region
    from pgent_lib.geoparsing.summary import describe_mentions
    from pgent_lib.reading.text_files import TEXT_SCHEMA, read_texts
    from pgent_lib.settings import Settings

    settings = changed(Settings(), options.key_values(assignments, "--set"))
    if out.resolve() in {Path(file).resolve() for file in (*files, *places)}:
        raise PgentError(f"{out} is one of the inputs. Give --out another name.")
    with output(home, out, TABLE_SUFFIXES) as draft:
        gazetteer, weights_file = _gazetteer(places, settings), settings.mentions.weights_file
        batches = read_texts(files, settings.reading, warn)
        first = pl.concat([TEXT_SCHEMA.to_frame(), *islice(batches, _FIRST_BATCHES)])
        if not (units := list(region or settings.mentions.region)):
            units = find_region(first, weights_file)
            say([f"Region: {'; '.join(units)}. It was found from the texts, and --region changes it."])
        parser = Geoparser(units, gazetteer, weights_file)
        found = pl.concat(parser.mentions(posts, "user_id") for posts in chain([first], batches))
        write_layers([points(found.drop("user_id"))], draft, MENTIONS.name, "private", geoparquet=False)
    say(describe_mentions(found), [f"Wrote {len(found):,} mentions to {out}. It is private: do not publish it."])


def _gazetteer(files: tuple[str, ...], settings: "Settings") -> "pl.DataFrame | None":
    if not files:
        return None
    import polars as pl

    from pgent_lib.places.gazetteer import read_places
    from pgent_lib.reading.files import find_gazetteers

    return pl.concat(read_places(file, None, None, settings) for file in find_gazetteers(files))
