"""Settings of the two matchers."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from pgent_lib.core.section import Section

BUILT_IN = Path(__file__).parent / "ranker" / "weights.npz"
# An author's posts without a geotag are evidence for their later ones: this many, for this long.
HAUNT_POSTS, HAUNT_DAYS = 8, 28


class MatchingSettings(Section):
    """How posts without a geotag are placed."""

    method: Literal["ranker", "paper"] = Field("ranker", description='"ranker", or "paper" for S1 x S2 alone.')
    history_days: int = Field(3650, ge=0, description="The most days of geotags before the week that are evidence.")
    max_history_posts: int = Field(
        400_000, ge=1, description="Of those days, only this many of the latest geotags serve. Bounds time and memory."
    )
    away_days: int = Field(
        3, ge=0, description="An author whose latest geotag is far from the city gets no geocode for this long."
    )
    away_km: float = Field(25, ge=0, description="How far beyond the city's box such a geotag must be.")
    away_by_profile: bool = Field(
        True,
        description="No geocode if the profile names another city, unless a tag or a recent geotag says otherwise.",
    )
    rehearsal_posts: int = Field(
        3000, ge=0, description="Hidden geotags on which each week's ranker is adapted. 0 keeps the built-in weights."
    )
    weights_file: str | None = Field(
        None, description="Path of weights from `pgent train`, to use in place of the built-in ones."
    )
    min_confidence: float = Field(0.7, ge=0, le=1, description="Lowest confidence in the confident_geocodes view.")

    @property
    def menu_days(self) -> int:
        """The part of the history that makes a release's menu, whose places must be crowded now and not over years."""
        return min(self.history_days, 182)


class PaperSettings(Section):
    """The paper's matcher (Algorithm 2) and its alpha-set mechanism, whose output is never published."""

    author_days: int = Field(7, ge=0, description="Days of an author's geotags that count for proximity (Eq. 14).")
    decay_per_km: float = Field(1, ge=0, description="k: how fast proximity falls with distance (Eq. 15).")
    threshold_days: int = Field(7, ge=0, description="Days before the week that set the threshold. 0: no threshold.")
    threshold_percent: float = Field(0, ge=-100, description="Raises or lowers the dynamic threshold.")
    alpha: float = Field(0.1, ge=0, lt=1, description="The alpha-set holds candidates up to probability 1 - alpha.")
    min_candidates: int = Field(1, ge=1, description="A post with fewer candidates than this gets no alpha-set draw.")
    epsilon: float = Field(5, gt=0, description="The epsilon that the alpha-set mechanism claims (Eq. 22).")
    sensitivity: float = Field(1, gt=0, description="GS: the sensitivity that it assumes (Eq. 22).")
