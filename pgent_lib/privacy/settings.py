"""Settings of the release."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from pgent_lib.catalog.table import MICRO
from pgent_lib.core.section import Section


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
    """Releases. A change never alters what is already released, and only `--set` raises a limit."""

    release: bool = Field(False, description="true: every run also does `pgent release posts`, which spends budget.")
    public_budget: Budget = Field(10, description="Most that all releases of counts and crowd maps cost together.")
    epsilon: Epsilon = Field(5, description="Privacy loss for each author and released slot.")
    weekly_budget: Budget = Field(15, description="Most that draws of posts and sensor maps cost one person in a week.")
    lifetime_budget: Budget | None = Field(None, description="Most that all releases cost one person. Unset: no limit.")
    draws_per_author: int = Field(9, ge=0, description="Most draws of `pgent release posts` for one author, ever.")
    min_place_authors: int = Field(5, ge=5, description="Distinct authors who must have geotagged a menu place.")
    menu_places: Literal["auto"] | Annotated[int, Field(ge=1, le=1000)] = Field(
        "auto", description='Places on a menu. "auto" grows with epsilon: 2 at 1, 14 at 5, at most 100.'
    )
    min_label_probability: Literal["auto"] | Annotated[float, Field(ge=0, le=1)] = Field(
        "auto", description='A less likely best place gives the label unknown. "auto": epsilon / 20, at most 0.25.'
    )

    @property
    def most_for_one_release(self) -> float:
        """No one can pay a larger epsilon."""
        return min(budget for budget in (self.weekly_budget, self.lifetime_budget) if budget is not None)
