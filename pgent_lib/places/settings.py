"""Settings of the city."""

from pydantic import Field

from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.core.section import Box, Section, Zone

CELL_DECIMALS = 2  # in finding the city, positions count only to this precision


class CitySettings(Section):
    """Where and when. What is not given comes from the name, the geotags and place tags, or the gazetteer."""

    name: str | None = Field(None, description='A built-in town, such as "Barcelona, Spain", to draw the box around.')
    timezone: Zone | None = Field(None, description="IANA time zone in which slots, days and weeks are counted.")
    bbox: Box | None = Field(None, description="West, south, east and north edges of the city, in degrees.")
    max_gap_days: int = Field(
        90, ge=1, description="Longer gaps between posts are skipped, and so are a few stray posts beyond them."
    )

    @property
    def area(self) -> Edges:
        if self.bbox is None:
            raise PgentError("The city's area is not known yet. Give --city NAME or --bbox W,S,E,N.")
        return self.bbox

    @property
    def zone(self) -> str:
        return self.timezone or "UTC"
