"""Settings of the stages that find events."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from pgent_lib.core.section import Section, split_at

_Point = Annotated[
    tuple[Annotated[float, Field(ge=-90, le=90)], Annotated[float, Field(ge=-180, le=180)]], split_at(",")
]
_Points = Annotated[tuple[_Point, ...], split_at(";")]
_Id = Annotated[str, BeforeValidator(lambda value: str(value).strip())]
_Ids = Annotated[tuple[_Id, ...], split_at(",")]


class NotPlaceSettings(Section):
    """Town tags and bots, whose geotags are no evidence. `pgent not-places` lists them and changes these."""

    detect: bool = Field(True, description="Look for them. If false, only those named here are left out.")
    town_tags: _Points = Field((), description="Points, as [lat, lon], that are town tags whatever is found.")
    venues: _Points = Field((), description="Points, as [lat, lon], that are real places whatever is found.")
    bots: _Ids = Field((), description="Ids of authors who are bots whatever is found.")
    people: _Ids = Field((), description="Ids of authors who are not bots whatever is found.")


class SeedSettings(Section):
    """Density peaks of the archive (the paper's Algorithm 1), found once a week."""

    history_days: int = Field(91, ge=0, description="Days of geotags before the week. 0 clusters without seeds.")
    cover_share: float = Field(
        0.9, ge=0, le=1, description="Seeds are added after the knee until this share of geotags is within Eps of one."
    )
    max_seeds: int = Field(300, ge=1, description="The most seeds in a week.")


class ClusterSettings(Section):
    """OSP-Cluster (the paper's Definitions 7 to 9)."""

    eps_m: float = Field(500, ge=1, le=100_000, description="Eps: the radius of a neighbourhood.")
    tau_minutes: float = Field(15, gt=0, le=1440, description="Tau: how far apart in time two neighbours may be.")
    min_authors: Literal["auto"] | Annotated[int, Field(ge=1)] = Field(
        "auto", description='MinPts, in distinct authors (the paper: 70). "auto" is 1% of a usual slot, at least 2.'
    )
    volume_days: int = Field(7, ge=1, description='Days before the slot whose volume sets "auto".')
    omega: int = Field(2, ge=1, description="Omega: the posts that two neighbourhoods must share to combine.")
    merge_m: float = Field(200, ge=0, description="d_mer: clusters whose centroids are this close become one.")

    @property
    def tau_seconds(self) -> int:
        return max(round(self.tau_minutes * 60), 1)


class KeywordSettings(Section):
    """Burst keywords and event vectors (the paper's Equations 11 to 13)."""

    history_days: int = Field(21, ge=0, le=3660, description="Days before the slot that temporal IDF looks back.")
    keep_share: float = Field(0.7, gt=0, le=1, description="Share of a slot's repeated terms that each IDF cut keeps.")
    top_share: float = Field(1, gt=0, le=1, description="Share of an event's keywords kept in its vector (top k%).")
    spacy_model: str | None = Field(
        None, description="Name or path of a spaCy pipeline that tags noun phrases. Unset: runs between stop words."
    )


class EventSettings(Section):
    """The table `events`: happenings across slots."""

    min_authors: int = Field(3, ge=2, description="The fewest authors of an event.")
    min_score: float = Field(2.5, ge=0, description="The lowest score. Each point makes chance ten times less likely.")
