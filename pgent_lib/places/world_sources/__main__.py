"""Rebuild the gazetteer of the world. docs/places.md says where to get the sources."""

import argparse
from pathlib import Path

from pgent_lib.places.world import PATH
from pgent_lib.places.world_sources import additions, census, cldr, geonames, natural_earth, table


def main() -> None:
    parser = argparse.ArgumentParser("python -m pgent_lib.places.world_sources", description=__doc__)
    parser.add_argument("--natural-earth", type=Path, required=True, help="the folder with cultural/ and physical/")
    parser.add_argument("--cldr", type=Path, required=True, help="CLDR's folder common/")
    parser.add_argument("--census", type=Path, required=True, help="places.gz, of weather-util-data")
    parser.add_argument("--us-counties", type=Path, required=True, help="counties-10m.json, of us-atlas")
    parser.add_argument("--out", type=Path, default=PATH)
    given = parser.parse_args()

    places = geonames.read_geonames()
    additions.add_informal_names(places)
    towns = natural_earth.Towns(places)
    natural_earth.outline_countries(places, towns, given.natural_earth)
    places += natural_earth.outline_divisions(places, towns, given.natural_earth)
    places += census.read_census(places, given.census, given.us_counties)
    places += natural_earth.read_landscapes(places, towns, given.natural_earth)
    table.locate_by_towns(places)
    places += cldr.areas_of_countries(places, given.cldr)
    cldr.add_translations(places, given.cldr)
    places += additions.informal_areas(places)
    table.write(table.as_table(places), given.out)


if __name__ == "__main__":
    main()
