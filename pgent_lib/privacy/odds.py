"""What an epsilon means, in plain odds."""

import math


def belief_after(epsilon: float, before: float) -> str:
    """The surest that a release of this epsilon can make someone who believed a fact with probability `before`."""
    after = 1 / (1 + (1 - before) / before * math.exp(-epsilon))
    return "over 99.9%" if after > 0.999 else f"{after:.1%}"
