"""Every setting, grouped by the stage that reads it. Importing this loads no numerical library."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from pgent_lib.catalog.table import MICRO
from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.core.section import Box, Section, Zone, split_at

_Point = Annotated[
    tuple[Annotated[float, Field(ge=-90, le=90)], Annotated[float, Field(ge=-180, le=180)]], split_at(",")
]
_Points = Annotated[tuple[_Point, ...], split_at(";")]
_Id = Annotated[str, BeforeValidator(lambda value: str(value).strip())]
_Ids = Annotated[tuple[_Id, ...], split_at(",")]
_Names = Annotated[tuple[_Id, ...], split_at(";")]  # a name may hold a comma

BUILT_IN_WEIGHTS = Path(__file__).parent / "matching" / "ranker" / "weights.npz"
GEOPARSER_WEIGHTS = Path(__file__).parent / "geoparsing" / "weights.npz"
LEXICON_FILE = Path(__file__).parent / "geoparsing" / "lexicon.parquet"
WORLD_FILE = Path(__file__).parent / "places" / "world.parquet"
# How far back an author's posts without a geotag are evidence for their later posts.
LOOKBACK_POSTS, LOOKBACK_DAYS = 8, 28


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


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError("not a text encoding; use a name such as utf-8, cp1252 or utf-16") from None
    return name


class ReadingSettings(Section):
    """How input files are read. The format of each file is recognised from its content."""

    timezone: Zone | None = Field(
        None, description="IANA time zone of times that are written without one, if their file does not tell."
    )
    date_order: Literal["auto", "day_first", "month_first"] = Field(
        "auto", description='How to read 01/02/2024: "day_first", "month_first", or "auto" to let the file tell.'
    )
    decimal_mark: Literal["auto", "point", "comma"] = Field(
        "auto", description='How to read a sensor value of 1,234: "point", "comma", or "auto" to let its row tell.'
    )
    point_order: Literal["auto", "lat_lon", "lon_lat"] = Field(
        "auto", description='Order of the two numbers in point_column or `coordinates`: "lat_lon", "lon_lat" or "auto".'
    )
    datum: Literal["wgs84", "gcj02", "bd09"] | None = Field(
        None,
        description='System of posts\' and readings\' positions in China: "wgs84", "gcj02" or "bd09". Unset, only '
        "Weibo's are GCJ-02.",
    )
    unit: str | None = Field(None, description="Read only the sensor readings that have this in their unit column.")
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = Field(
        None, description="Text encoding of CSV and TSV files but gazetteers. Unset, it is UTF-8, which JSON always is."
    )
    quoting: Literal["auto", "doubled", "backslash", "none"] = Field(
        "auto",
        description='How a CSV or TSV writes a quote in a cell: "doubled", "backslash", "none" if it quotes no cell, '
        'or "auto" to let each row tell.',
    )
    max_expansion_ratio: int = Field(
        250,
        ge=1,
        description="A compressed file that grows to more than this many times its size is refused.",
    )
    post_id_column: str | None = Field(None, description="Column of post ids, if it has an unusual name.")
    user_id_column: str | None = Field(None, description='Column of author ids, likewise, or "none" if there are none.')
    user_name_column: str | None = Field(None, description="Column of authors' handles, likewise.")
    time_column: str | None = Field(None, description="Column of times, likewise.")
    date_column: str | None = Field(None, description="Column of dates, if time_column holds only the time of day.")
    text_column: str | None = Field(None, description="Column of post text, likewise.")
    lat_column: str | None = Field(None, description="Column of latitudes in degrees, likewise.")
    lon_column: str | None = Field(None, description="Column of longitudes in degrees, likewise.")
    point_column: str | None = Field(None, description="Column that holds both in one cell, likewise.")
    repost_column: str | None = Field(None, description="Column that marks reposts, likewise.")
    contributor_column: str | None = Field(None, description="Column of a sensor reading's contributor, likewise.")
    value_column: str | None = Field(None, description="Column of a sensor reading's value, likewise.")

    def column_of(self, field: str) -> str | None:
        return self.__dict__.get(f"{field}_column")


class MentionSettings(Section):
    """How the places that posts name are found."""

    region: _Names = Field(
        (),
        description='Countries or states that the posts are about, or "world". --set splits them at ";". Unset: the '
        "city's state, or found from the posts.",
    )
    weights_file: str | None = Field(
        None, description="Path of the geoparser's weights from `pgent train`, in place of the built-in ones."
    )
    keep_fresh: bool = Field(
        False, description="Every run updates `mentions`, even with no region set. Asking for the table turns this on."
    )

    @property
    def are_wanted(self) -> bool:
        return self.keep_fresh or bool(self.region)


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
    """The table `events`: event detection across slots."""

    min_authors: int = Field(3, ge=2, description="The fewest authors of an event.")
    min_score: float = Field(2.5, ge=0, description="The lowest score. Each point makes chance ten times less likely.")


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
        """The days of history behind a release's menu, whose places must be crowded now and not over years."""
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
    mentions: MentionSettings = Field(default_factory=MentionSettings)
    not_places: NotPlaceSettings = Field(default_factory=NotPlaceSettings)
    seeds: SeedSettings = Field(default_factory=SeedSettings)
    clusters: ClusterSettings = Field(default_factory=ClusterSettings)
    keywords: KeywordSettings = Field(default_factory=KeywordSettings)
    events: EventSettings = Field(default_factory=EventSettings)
    matching: MatchingSettings = Field(default_factory=MatchingSettings)
    paper: PaperSettings = Field(default_factory=PaperSettings)
    privacy: PrivacySettings = Field(default_factory=PrivacySettings)
    compute: ComputeSettings = Field(default_factory=ComputeSettings)

    @property
    def is_regional(self) -> bool:
        """Whether the home is about a region alone, so that nothing that needs a city applies."""
        return bool(self.mentions.region) and not (self.city.bbox or self.city.name)
