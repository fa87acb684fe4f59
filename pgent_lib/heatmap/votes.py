"""The paper's recipient: every node that overlaps a cell votes on whether its mean reaches the threshold."""

import numpy as np

from pgent_lib.heatmap.nodes import Nodes, shares

RULES = ("ratio", "one", "two", "weighted")


def vote(nodes: Nodes, threshold: float, side: int, rule: str) -> tuple[np.ndarray, np.ndarray]:
    """Whether each cell of a side x side grid is above the threshold, and whether any node voted on it.

    A node's vote counts for the share of the cell that it covers, so a level casts one vote however many of its nodes
    meet there. A node that seems to hold less than one person abstains.
    """
    voters = Nodes(*(column[nodes.people >= 1] for column in nodes))
    area = np.prod(voters.boxes[:, 2:] - voters.boxes[:, :2], axis=1) * side**2  # in cells
    positive = voters.total / voters.people >= threshold
    weight = area * confidence(voters, threshold) if rule == "weighted" else area
    ayes, cast = (prorate(voters.boxes, votes, side) for votes in (weight * positive, weight))
    # "one" and "two" round a count of votes to the nearest whole. A tie is no majority, however its shares round.
    return ayes > {"one": 0.5, "two": 1.5}.get(rule, cast * 0.500001), cast > 0


def confidence(nodes: Nodes, threshold: float) -> np.ndarray:
    """Cantelli's lower bound on the chance that a node's vote is right."""
    mean, variance = ratio_moments(nodes.people, nodes.people_variance, nodes.total, nodes.total_variance)
    return (mean - threshold) ** 2 / (variance + (mean - threshold) ** 2)


def ratio_moments(
    people: np.ndarray, people_variance: np.ndarray, total: np.ndarray, total_variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of total / people, to second order in independent noise."""
    ratio = total / people
    return ratio * (1 + people_variance / people**2), (total_variance + ratio**2 * people_variance) / people**2


def prorate(boxes: np.ndarray, amounts: np.ndarray, side: int, power: int = 1) -> np.ndarray:
    """Spread each box's amount evenly over its area, and add up by cell. Variances take power 2."""
    across, up = (shares(boxes[:, axis], boxes[:, axis + 2], side) ** power for axis in (0, 1))
    return up.T @ (amounts[:, None] * across)
