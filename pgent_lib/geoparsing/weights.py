"""The geoparser's weights, and their file. They are two networks over named features, and hold no word, place or id."""

from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from pgent_lib.core.errors import PgentError
from pgent_lib.learning.network import Scorer, checked, shapes
from pgent_lib.settings import GEOPARSER_WEIGHTS

FORMAT_VERSION = 1
_NETWORKS = "recogniser", "resolver"


class Weights(NamedTuple):
    recogniser: Scorer  # whether a span is a place's name
    resolver: Scorer  # which candidate it names, if any
    calibration: np.ndarray  # two rows: some of the networks' joint chances, and the confidences that they stand for

    def save(self, path: Path) -> None:
        parts = {
            f"{network}_{name}": array
            for network, scorer in zip(_NETWORKS, (self.recogniser, self.resolver), strict=True)
            for name, array in (scorer.arrays | {"features": scorer.features}).items()
        }
        with path.open("wb") as file:
            np.savez(file, allow_pickle=False, format_version=FORMAT_VERSION, calibration=self.calibration, **parts)


def load_weights(path: str | Path | None) -> Weights:
    """Load the weights in a file, or the built-in ones."""
    path = path or GEOPARSER_WEIGHTS
    try:
        with np.load(path) as file:
            if file["format_version"] > FORMAT_VERSION:
                raise PgentError(f"{path} was written by a newer P-GENT. Upgrade, or unset mentions.weights_file.")
            scorers = []
            for network in _NETWORKS:
                features = file[f"{network}_features"].tolist()
                arrays = {name: file[f"{network}_{name}"] for name in shapes(0, 0, 0, 0)}
                scorers.append(Scorer(features, checked(arrays, len(features), 0)))
            return Weights(scorers[0], scorers[1], file["calibration"].astype(float).reshape(2, -1))
    except (OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile):
        raise PgentError(
            f"{path} does not hold weights for the geoparser. Unset mentions.weights_file, or write the file again "
            "with `pgent train --mentions`."
        ) from None
