"""An asset's version: its code and its settings, and those of all that it rests on. Dagster's code version."""

from pathlib import Path

from pgent_assets.home import settings_file
from pgent_assets.planning.stage import NOT_PLACES, Product, Stage, sifts_geotags
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.settings import BUILT_IN_WEIGHTS, Settings


class Versions(dict[Stage | Product, str]):
    def __init__(self, settings: Settings) -> None:
        # A default is an int where the same value from a file is a float.
        self._values = {
            key: float(value) if isinstance(value, int) else value for key, value, _ in settings_file.fields(settings)
        }
        if settings.matching.method == "ranker":
            weights = Path(settings.matching.weights_file or BUILT_IN_WEIGHTS)
            self._values["matching.weights_file"] = weights.is_file() and fingerprint_of(weights.read_bytes())

    def __missing__(self, asset: Stage | Product) -> str:
        keys = ("city.timezone", "city.bbox", *asset.settings)
        used = {key: value for key, value in self._values.items() if key in keys or key.partition(".")[0] in keys}
        beneath = [self[other] for other in (*asset.upstream, *asset.reruns, *[NOT_PLACES] * sifts_geotags(asset))]
        self[asset] = fingerprint_of(asset.name, asset.code_version, used, beneath)
        return self[asset]
