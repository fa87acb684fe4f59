"""The demo's gazetteer as rows of `places`."""

import tempfile
from functools import cache
from pathlib import Path

from pgent_lib.places.gazetteer import read_places
from pgent_lib.synthetic import write_gazetteer


@cache
def make_places():
    with tempfile.TemporaryDirectory() as folder:
        return read_places(write_gazetteer(Path(folder) / "sketch.geojson"))
