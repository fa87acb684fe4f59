"""Smooth a noisy grid of means with a Gaussian process. It is the default way to draw sensor and topic maps.

Each inhabited cell measures the field's mean over its area, with a known noise. A first fit treats the whole map
alike, and so flattens peaks to calm the background. Later fits let the field vary more where the last one did.
Cost: a few Cholesky factorisations with a row for each inhabited cell.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, ndimage

from pgent_lib.heatmap.published import even_shares

LENGTHS = (0.3, 0.6, 0.9, 1.3, 2.0, 3.3)  # of the kernel, in cells
PASSES = 3
DETAIL = 4  # points along each side of a cell
FLOOR = 0.03  # how far the field strays, as a share of the range, where no fit has seen it move
UNSEEN = 0.25  # share of a cell's noise added to its variance, since the scale was fitted to the same data
SLIP = 0.12  # how far, in cells, a slope may lie from where the fit puts it
SPREAD = 0.1  # of single values within a cell


class _Fit(NamedTuple):
    evidence: float
    length: float
    variance: float
    factor: np.ndarray
    weights: np.ndarray


def inhabited(people: np.ndarray, noise_sd: float) -> np.ndarray:
    """A sensor map's cells whose count stands out from the noise, or is likely real among neighbours that mostly do.

    Laplace tails are long, so a lone cell's bar grows with the number of cells: few empty maps have one that passes.
    """
    alone = people > 1 + noise_sd * np.log(50 * people.size) / np.sqrt(2)
    if min(people.shape) < 3:
        return alone
    return alone | ((people > noise_sd) & (ndimage.median_filter(people, 3, mode="nearest") > 2 * noise_sd))


def smooth(
    people: np.ndarray, total: np.ndarray, variance: float, known: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """The field's mean and standard deviation on a side x side lattice. `variance` is that of each of the two sums."""
    count = np.maximum(people[known], 2 * np.sqrt(variance))
    # Dividing the excess over the overall mean, and not the total, keeps a poor count from biasing a cell.
    overall = np.clip(total[known].sum() / count.sum(), 0, 1)
    observed = overall + (total - overall * people)[known] / count
    bounded = np.clip(observed, 0, 1)
    noise = variance * (bounded**2 + (1 - bounded) ** 2) / count**2 + SPREAD**2 / count
    base = np.quantile(observed, 0.5, weights=1 / (noise + SPREAD**2), method="inverted_cdf")

    rows, columns = known.shape
    scale = np.ones((rows * DETAIL, columns * DETAIL))
    lengths: Sequence[float] = LENGTHS
    for _ in range(PASSES):
        cell_scale = _cell_means(scale)[known]
        fits = (_fit(observed - base, noise, cell_scale, known, length) for length in lengths)
        fit = max(fits, key=lambda fit: fit.evidence)
        weights = np.zeros(known.shape)
        weights[known] = fit.weights * cell_scale * fit.variance
        field = np.clip(base + scale * (_reach(rows, fit.length) @ weights @ _reach(columns, fit.length).T), 0, 1)
        base = np.average(observed, weights=1 / (noise + fit.variance * cell_scale**2))
        scale = np.sqrt(ndimage.gaussian_filter((field - base) ** 2, 0.24 * fit.length * DETAIL) + FLOOR**2)
        lengths = (fit.length, 1.4 * fit.length)

    # The uncertainty varies slowly, so the middle of each cell stands for the rest, and for empty cells next to it.
    up, across = (_reach(size, fit.length)[DETAIL // 2 :: DETAIL] for size in known.shape)
    row, column = np.nonzero(known)
    covariance = fit.variance * cell_scale[:, None] * up[row][:, row].T * across[column][:, column].T
    explained = (linalg.solve_triangular(fit.factor, covariance, lower=True, check_finite=False) ** 2).sum(axis=0)
    slope = _cell_means(np.hypot(*np.gradient(field)))[known] * DETAIL
    sd = np.zeros(known.shape)
    sd[known] = np.sqrt(cell_scale**2 * np.maximum(fit.variance - explained, 0) + UNSEEN * noise + (SLIP * slope) ** 2)
    sd = sd[tuple(ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True))]
    weights = np.where(known, np.maximum(people, 1), 1e-9)
    return _resample(field, weights, side), _resample(sd, weights, side)


def _fit(residual: np.ndarray, noise: np.ndarray, scale: np.ndarray, known: np.ndarray, length: float) -> _Fit:
    up, across = (even_shares(size, size * DETAIL) @ _reach(size, length) for size in known.shape)
    row, column = np.nonzero(known)
    kernel = up[row][:, row] * across[column][:, column] * np.outer(scale, scale)
    variance = _amplitude(residual, noise, kernel.diagonal())
    factor = linalg.cholesky(variance * kernel + np.diag(noise), lower=True, check_finite=False)
    weights = linalg.cho_solve((factor, True), residual, check_finite=False)
    return _Fit(-weights @ residual / 2 - np.log(factor.diagonal()).sum(), length, variance, factor, weights)


def _amplitude(residual: np.ndarray, noise: np.ndarray, prior: np.ndarray) -> float:
    """The kernel's variance, averaged over what the cells allow, so that few cells leave the field uncertain."""
    options = np.linspace(0.005, 0.5, 100)[:, None] ** 2 / prior.mean()
    spread = options * prior + noise
    fit = -(residual**2 / spread + np.log(spread)).sum(axis=1) / 2
    return float(np.average(options[:, 0], weights=np.exp(fit - fit.max())))


def _reach(cells: int, length: float) -> np.ndarray:
    """Along one axis, the Matérn 3/2 correlation of each fine point (a row) with each cell's mean (a column)."""
    points = np.arange(cells * DETAIL) / DETAIL
    apart = np.abs(points[:, None] - points) / length
    return ((1 + apart) * np.exp(-apart)).reshape(-1, cells, DETAIL).mean(axis=2)


def _cell_means(image: np.ndarray) -> np.ndarray:
    return image.reshape(len(image) // DETAIL, DETAIL, -1, DETAIL).mean(axis=(1, 3))


def _resample(image: np.ndarray, weights: np.ndarray, side: int) -> np.ndarray:
    """Interpolate up to a multiple of `side`, then average down to it, over people and not over empty land."""
    rows, columns = size = [side * -(-have * DETAIL // side) for have in weights.shape]
    image, weights = (
        ndimage.zoom(values, np.divide(size, values.shape), order=order, mode="nearest", grid_mode=True).reshape(
            side, rows // side, side, columns // side
        )
        for values, order in ((image, 1), (weights, 0))
    )
    return np.average(image, axis=(1, 3), weights=weights)
