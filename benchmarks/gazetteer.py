"""Times `pgent places add` on a made-up gazetteer in each format that holds that many names.

    python benchmarks/gazetteer.py [--names 1000000]

In the OpenStreetMap extract half of the names are streets and buildings, with their lines and outlines.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import osmium
import polars as pl
import shapely
from osmium.osm.mutable import Node, Way
from processes import PGENT, timed
from wordfreq import top_n_list


def make_places(count: int) -> pl.DataFrame:
    rng, words = np.random.default_rng(0), pl.Series(top_n_list("en", 40_000)).str.to_titlecase()
    first, second = (words[rng.integers(len(words), size=count)] for _ in range(2))
    lat, lon = rng.normal([-1.28, 36.82], 0.1, (count, 2)).T
    return pl.DataFrame({"name": first + " " + second + " Cafe", "lat": lat, "lon": lon})


def write_osm(places: pl.DataFrame, path: Path) -> None:
    points, ways = places.head(len(places) // 2), places.tail(-(len(places) // 2))
    with osmium.SimpleWriter(path) as writer:
        for number, (name, lat, lon) in enumerate(points.iter_rows(), start=1):
            writer.add(Node(id=number, location=(lon, lat), tags={"name": name, "amenity": "cafe"}))
        for number, (_, lat, lon) in enumerate(ways.iter_rows(), start=len(places)):
            for corner in range(3):
                writer.add(Node(id=3 * number + corner, location=(lon + corner / 1000, lat + corner % 2 / 1000)))
        for number, name in enumerate(ways["name"], start=len(places)):
            corners, tags = (
                ((0, 1, 2), {"highway": "residential"}) if number % 4 else ((0, 1, 2, 0), {"building": "yes"})
            )
            writer.add(Way(id=number, nodes=[3 * number + corner for corner in corners], tags={"name": name, **tags}))


def write_overture(places: pl.DataFrame, path: Path) -> None:
    geometry = pl.Series(shapely.to_wkb(shapely.points(places["lon", "lat"].to_numpy())).tolist())
    categories = pl.struct(primary=pl.lit("cafe"))
    places.select(names=pl.struct(primary="name"), categories=categories, geometry=geometry).write_parquet(path)


def write_geojson(places: pl.DataFrame, path: Path) -> None:
    point = pl.struct(type=pl.lit("Point"), coordinates=pl.concat_list("lon", "lat"))
    feature = pl.struct(type=pl.lit("Feature"), properties=pl.struct("name"), geometry=point).struct.json_encode()
    path.write_text(f'{{"type":"FeatureCollection","features":[{places.select(feature.str.join(",")).item()}]}}')


WRITERS = {
    "table.csv": pl.DataFrame.write_csv,
    "overture.parquet": write_overture,
    "points.geojson": write_geojson,
    "extract.osm.pbf": write_osm,
}


def write(count: int, file: Path) -> None:
    WRITERS[file.name](make_places(count), file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--names", type=int, default=1_000_000)
    count = parser.parse_args().names
    # Another process writes them, since a command's peak memory starts at its parent's.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as writer:
        for name in WRITERS:
            writer.submit(write, count, file := Path(folder, name)).result()
            print(f"{name:<18}{timed(PGENT, 'places', 'add', file, '--city=Nairobi', f'--home={file}.home')}")


if __name__ == "__main__":
    main()
