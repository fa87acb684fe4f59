"""Settings of the release."""

from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, Field

from pgent_lib.section import Section

MICRO = 1_000_000


def micros(epsilon: float) -> int:
    """Budgets are counted in whole millionths, so that sums are exact."""
    return round(epsilon * MICRO)


def _countable(epsilon: float) -> float:
    if (Decimal(repr(epsilon)) * MICRO) % 1:
        raise ValueError("use at most six decimal places")
    return epsilon


Epsilon = Annotated[float, Field(gt=0, le=20), AfterValidator(_countable)]
Budget = Annotated[float, Field(ge=0, le=1e9), AfterValidator(_countable)]


class PrivacySettings(Section):
    """The differentially private release. A change never alters what is already released."""

    release: bool = Field(True, description="false: runs stop at the private geocodes and spend nothing.")
    epsilon: Epsilon = Field(5, description="Privacy loss for each author and released slot.")
    weekly_budget: Budget = Field(15, description="Most that one author is charged in a week, from Monday 02:00.")
    lifetime_budget: Budget | None = Field(None, description="Most that one author is ever charged. Unset: no limit.")
    min_place_authors: int = Field(5, ge=5, description="Distinct authors who must have geotagged a menu place.")
    max_menu_places: int = Field(20, ge=1, le=1000, description="Longest menu. Small epsilons get shorter ones.")
    min_label_probability: float = Field(
        0.3, ge=0, le=1, description="An author whose best menu place is less likely than this is labelled unknown."
    )
