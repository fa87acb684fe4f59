"""How many authors a spot usually has in a slot, and how surprising a larger crowd is."""

import math

import numpy as np
import polars as pl

from pgent_lib.core.slots import SLOTS_PER_DAY, SLOTS_PER_WEEK

DOUBT_AUTHORS = 2  # a spot's habit for an hour or weekday counts once about this many authors have shown it
DISPERSION = 10  # the negative binomial's shape: ordinary crowds vary by a third more than chance alone makes them
ROUNDS = 4


def usual_authors(counts: pl.DataFrame) -> np.ndarray:
    """For each row of `spot`, `slot_number` and `authors`, the authors to be expected from the other days.

    That is the spot's share of the city's authors, adjusted for the hour and the weekday, times the slot's authors.
    So a gap in the archive or a busy day everywhere surprises nowhere. Each round trims the crowds that the last one
    found unusual, so that one festival does not make another look ordinary.
    """
    spot, slot, seen = (counts[name].to_numpy() for name in ("spot", "slot_number", "authors"))
    spot, day = _numbered(spot), _numbered(slot // SLOTS_PER_DAY)
    habits = [(slot % period, _numbered(spot * period + slot % period)) for period in (SLOTS_PER_DAY, SLOTS_PER_WEEK)]
    slot, spot_day = _numbered(slot), _numbered(spot * (day.max() + 1) + day)

    authors = seen.astype(float)
    for _ in range(ROUNDS):
        city = _totals(slot, authors)
        elsewhen = authors.sum() - _totals(day, authors)
        share = (_totals(spot, authors) - _totals(spot_day, authors) + 1) / (elsewhen + spot.max() + 1)
        for time, spot_time in habits:
            expected = share * (_totals(time, authors) - city)
            share = share * (_totals(spot_time, authors) - authors + DOUBT_AUTHORS) / (expected + DOUBT_AUTHORS)
        usual = np.minimum(share, 1) * city
        authors = np.minimum(seen, 1 + usual + 2 * np.sqrt(usual + usual**2 / DISPERSION))
    return usual


def surprise(authors: pl.Expr, usual: pl.Expr) -> pl.Expr:
    """-log10 of Chernoff's bound on the chance of so many authors or more."""
    shape = DISPERSION
    nats = authors * (authors / usual).log() - (authors + shape) * ((authors + shape) / (usual + shape)).log()
    return pl.when(authors > usual).then(nats / math.log(10)).otherwise(0)


def _numbered(keys: np.ndarray) -> np.ndarray:
    return np.unique(keys, return_inverse=True)[1]


def _totals(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sum of each value's group."""
    return np.bincount(group, values)[group]
