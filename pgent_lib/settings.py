"""Every setting, grouped by the stage that reads it. Importing this loads no numerical library."""

from pydantic import Field

from pgent_lib.core.section import Section
from pgent_lib.events.settings import ClusterSettings, EventSettings, KeywordSettings, NotPlaceSettings, SeedSettings
from pgent_lib.matching.settings import MatchingSettings, PaperSettings
from pgent_lib.places.settings import CitySettings
from pgent_lib.privacy.settings import PrivacySettings
from pgent_lib.reading.settings import ReadingSettings


class ComputeSettings(Section):
    """How the work is divided. Results do not depend on it."""

    batch_posts: int = Field(900_000, ge=1, description="Most posts handled at once. Fewer use less memory.")
    duckdb_memory_mb: int = Field(600, ge=200, description="DuckDB's share of memory. Beyond it, it spills to disk.")
    dask_scheduler: str | None = Field(
        None, description="Address of a Dask scheduler whose workers compute the batches. Workers see private data."
    )


class Settings(Section):
    city: CitySettings = Field(default_factory=CitySettings)
    reading: ReadingSettings = Field(default_factory=ReadingSettings)
    not_places: NotPlaceSettings = Field(default_factory=NotPlaceSettings)
    seeds: SeedSettings = Field(default_factory=SeedSettings)
    clusters: ClusterSettings = Field(default_factory=ClusterSettings)
    keywords: KeywordSettings = Field(default_factory=KeywordSettings)
    events: EventSettings = Field(default_factory=EventSettings)
    matching: MatchingSettings = Field(default_factory=MatchingSettings)
    paper: PaperSettings = Field(default_factory=PaperSettings)
    privacy: PrivacySettings = Field(default_factory=PrivacySettings)
    compute: ComputeSettings = Field(default_factory=ComputeSettings)
