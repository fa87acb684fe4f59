"""Read a report's content from a home's files, and save the page."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl
import shapely

from pgent_assets.home.database import Connection, reading_alone
from pgent_assets.home.input_state import city_of_posts, places_inside
from pgent_assets.home.paths import Home, check_output, output
from pgent_assets.home.store import Store
from pgent_assets.planning import products, stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.timeline import Timeline
from pgent_assets.release.summary import about_budget
from pgent_assets.views.advice import command
from pgent_assets.views.exporting import named_places, sure_mentions
from pgent_assets.views.outputs import title_of
from pgent_lib.catalog import evaluation
from pgent_lib.catalog.events import IS_PLACE
from pgent_lib.catalog.heatmaps import HEATMAPS
from pgent_lib.catalog.posts import IS_GEOTAG, IS_TO_PLACE, LAT, LON
from pgent_lib.catalog.release import SANITIZED_GEOCODES
from pgent_lib.core.boxes import Edges, unwrapped
from pgent_lib.core.errors import PgentError
from pgent_lib.core.session import in_box
from pgent_lib.evaluation.metrics import Evaluation
from pgent_lib.figures import region_title
from pgent_lib.figures.geography import extent, is_wide
from pgent_lib.places.city import name_of
from pgent_lib.report import series
from pgent_lib.report.content import Basemap, Content, Findings, Named, Notice, Series, Tiles
from pgent_lib.report.named import WORDS_FROM_POSTS, named_layers
from pgent_lib.report.page import render

SUFFIXES = (".html", ".htm")
REASONS = 20
_TOTALS = f"""SELECT count(*) AS posts, count(DISTINCT user_id) AS authors,
    count(*) FILTER ({IS_GEOTAG}) AS geotags, count(*) FILTER ({IS_TO_PLACE}) AS to_place,
    (SELECT count(*) FROM confident_geocodes) AS confident,
    (SELECT count(DISTINCT slot) FROM ledger.releases) AS released_slots,
    (SELECT count(*) FROM ledger.released_posts) AS released_posts,
    (SELECT count(lat) FROM ({SANITIZED_GEOCODES.source})) AS noisy_places FROM posts"""
_CHECK_IN = r"(?:^I'm at|[ (]@) ([^,()…@\n]{3,60}?)(?:[,()\n]| in | w/ | http|$)"
_STAGES = stages.MENTIONS, stages.GEOCODES, stages.SEEDS
_STALE = "Stale {}: posts, places or settings have changed since."
_REMADE_BY = {"events": "run", "counts": "counts --by AREAS --out FILE", "evaluation": "evaluate"}


@dataclass(frozen=True)
class Request:
    out: Path
    tiles: Tiles | None

    @classmethod
    def checked(cls, home: Home, out: str | None, public: bool, tiles: str | None, tiles_credit: str | None) -> Self:
        path = Path(out) if out else home.path / "public_report.html" if public else home.report
        check_output(home, path, SUFFIXES)
        return cls(path, Tiles(tiles, tiles_credit) if tiles else None)

    def save(self, content: Content, home: Home) -> None:
        page = render(content, self.tiles)
        with output(home, self.out, SUFFIXES, public=content.findings is None) as draft:
            draft.write_text(page, encoding="utf-8")


def public_content(public_file: Path) -> Content:
    """Read the public page's content, on a connection that sees the public file and nothing else."""
    with reading_alone("public", public_file) as file:
        if (version := int(file.meta("public", "format_version") or 0)) < 2:
            raise PgentError(
                f"{public_file} is in an older format, which names posts. Run this in the home that it came from, "
                "whose ledger upgrades it."
            )
        released, notices = series.latest(_released(file) if version > 2 else _maps(file))
        if version == 2 and file.rows("FROM public.area_counts LIMIT 1"):
            notices.append(Notice("The counts in this file are left out: version 0.2.0's can show single geotags."))
        if not released:
            notices.append(Notice("No counts or maps have been released.", "release counts --by AREAS --epsilon 2"))
        box, wide = series.box_of(released), [own for own in released if own.frame]
        regions = "; ".join(dict.fromkeys(part for own in wide if own.region for part in own.region.split("; ")))
        return Content(
            city=file.meta("public", "city") or (name_of(box) if box else region_title(regions)),
            box=box or next((own.frame for own in wide), None),
            is_regional=not box and any(own.of != "written" for own in wide),
            timezone=file.meta("public", "timezone") or "UTC",
            synthetic=bool(file.meta("public", "synthetic")),
            slots=series.slots_of(released),
            basemap=next((Basemap(districts=own.areas) for own in released if own.named and not own.frame), Basemap()),
            series=released,
            terms=[text for (text,) in file.rows("FROM public.guarantee")],
            notices=notices,
        )


def private_content(store: Store) -> Content:
    timeline = Timeline(store)
    counts = store.frame("FROM counts")
    areas = store.frame("SELECT area, shape FROM areas SEMI JOIN counts USING (area_set)")
    private = [series.private_counts(counts, areas)] if len(counts) else []
    with store.reading("public"):
        shown, notices = series.latest([*private, *_released(store)])
    is_regional, named = store.settings.is_regional, _named_layers(store)
    box = city_of_posts(store).bbox or series.box_of(shown)
    frames = [own.frame for own in named] + [own.frame for own in shown if own.frame]
    found = _findings(store, None if is_regional else box)
    return Content(
        city=title_of(store) or (box and name_of(box)),
        box=frames[0] if is_regional and frames else box,
        is_regional=is_regional,
        named=named,
        timezone=timeline.zone,
        synthetic=bool(store.meta("warehouse", "synthetic")),
        slots=series.slots_of(shown, timeline.periods()),
        basemap=_basemap(store, box) if box and not is_regional else Basemap(),
        series=shown,
        terms=[],
        notices=[*_notices(store, found, named), *notices],
        findings=found,
        home_option=command(store.home, "").removeprefix("pgent "),
    )


def _named_layers(store: Store) -> list[Named]:
    if (places := named_places(store, "FROM mentions")).is_empty():
        return []
    mentions = store.frame(f'SELECT place, post, author, slot, start, "end" FROM ({sure_mentions("FROM mentions")})')
    one_in = -(-store.value("SELECT count(*) FROM posts WHERE NOT is_repost") // WORDS_FROM_POSTS)
    posts = store.frame(
        """SELECT hash(post_id) AS post, hash(user_id) AS author, text FROM posts
        WHERE NOT is_repost AND author % $one_in = 0""",
        one_in=one_in,
    )
    return named_layers(places, mentions, posts)


def _released(file: Connection) -> list[Series]:
    tables = (file.frame(f"FROM public.{table}") for table in ("count_releases", "area_counts", "area_shapes"))
    return [*series.released_counts(*tables), *_maps(file)]


def _maps(file: Connection) -> list[Series]:
    """A file of format 2 lacks two of the columns."""
    maps = pl.concat([HEATMAPS.schema().to_frame(), file.frame("FROM public.heatmaps")], how="diagonal")
    return list(series.heatmaps(maps, file.frame("FROM public.heatmap_cells")))


def _basemap(store: Store, box: Edges) -> Basemap:
    """The districts are the set of areas that was last counted by, or else the largest set, or the gazetteer's own."""
    places = store.frame(
        f"SELECT name, kind, lat, lon, shape, major, source FROM places WHERE {in_box('lat', 'lon')}", box=list(box)
    )
    districts = store.frame(
        """SELECT area, shape FROM areas WHERE area_set = (
            SELECT area_set FROM areas WHERE area_set NOT LIKE 'h3:%' AND place_id IS NULL GROUP BY area_set
            ORDER BY area_set IN (SELECT area_set FROM counts) DESC, count(*) DESC, area_set LIMIT 1
        ) ORDER BY area"""
    )
    # A set that reaches far beyond the city, such as a country's counties, is no part of its map.
    if districts.is_empty() or is_wide(extent(shapely.from_wkb(districts["shape"].to_numpy()))) > is_wide(
        unwrapped(box)
    ):
        districts = places.filter(kind="neighbourhood").drop_nulls("shape").select("shape", area="name")
    return Basemap(places, store.frame("FROM scenery"), districts)


def _findings(store: Store, box: Edges | None) -> Findings:
    states = {own.name: products.state(store, own) for own in (products.EVENTS, products.COUNTS, products.EVALUATION)}
    return Findings(
        totals=store.frame(_TOTALS).row(0, named=True),
        states=states | {stage.name: _state(store, stage) for stage in _STAGES},
        method=store.settings.matching.method,
        min_confidence=_least_confidence(store),
        timeline=store.frame("SELECT slot, posts FROM slot_inputs"),
        geotags=_named(
            store,
            f"""SELECT user_id, text, NULL::VARCHAR AS place_name, slot, {LAT} AS lat, {LON} AS lon FROM posts
            WHERE {IS_PLACE} AND {in_box()}""",
            box=list(box or (0, 0, 0, 0)),
        ),
        geocodes=_named(
            store,
            """SELECT user_id, text, place_name, slot, lat, lon, confidence
            FROM geocodes JOIN (SELECT post_id, user_id, text FROM posts) USING (post_id)""",
        ),
        events=store.frame("FROM events ORDER BY event_id"),
        seeds=store.frame("SELECT DISTINCT week, lat, lon FROM seeds ORDER BY ALL"),
        evaluation=Evaluation(*(store.frame(f"FROM {table}") for table in evaluation.TABLES)),
        evaluation_warning=store.meta("warehouse", evaluation.WARNING),
        budget=about_budget(store),
        rejected=store.rows(
            f"SELECT reason, count(*) FROM rejected_rows GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {REASONS}"
        ),
    )


def _named(store: Store, posts: str, **parameters: object) -> pl.DataFrame:
    """Replace each post's author, text and place_name with the `name` of the place that its own text names.

    That is its place_name if the text has it, else the venue of its check-in. A venue that only one author names is
    left out, since it may be their own words.
    """
    text, place = (f"replace(lower(strip_accents({column})), ' ', '')" for column in ("text", "place_name"))
    return store.frame(
        f"""WITH own AS (
            SELECT * EXCLUDE (text, place_name), if(contains({text}, {place}), place_name, NULL) AS place,
                nullif(trim(regexp_extract(text, $check_in, 1)), '') AS venue FROM ({posts})
        ), venues AS (SELECT venue, venue AS shared FROM own GROUP BY venue HAVING count(DISTINCT user_id) > 1)
        SELECT * EXCLUDE (user_id, place, venue, shared), coalesce(place, shared) AS name
        FROM own LEFT JOIN venues USING (venue)""",
        check_in=_CHECK_IN,
        **parameters,
    )


def _least_confidence(store: Store) -> float:
    """The paper's matcher has a threshold for each slot, so the lowest score that passed one stands in."""
    passed = store.value("SELECT floor(100 * min(confidence)) / 100 FROM geocodes WHERE above_threshold")
    return store.settings.matching.min_confidence if passed is None else passed


def _state(store: Store, stage: stages.Stage) -> products.State:
    """Stale if any slot is stale, or if only some have run."""
    freshness = Freshness(store)
    if not freshness.recorded(stage):
        return "missing"
    return "stale" if freshness.outdated(stage, freshness.timeline.closed_slots()) else "done"


def _notices(store: Store, found: Findings, named: list[Named]) -> Iterator[Notice]:
    """Warn of work that was never run, is stale or found nothing."""
    if not found.totals["posts"]:
        yield Notice("This home holds no posts.", "run FILE")
        return
    if found.states["mentions"] == "stale":
        yield Notice(_STALE.format("mentions"), "run")
    if store.settings.is_regional:
        if found.states["mentions"] == "missing":
            yield Notice("The places that the posts name are still to be found.", "run")
        if not named and found.states["mentions"] == "done":
            yield Notice("No post names a place that the gazetteer has, so there is no map.")
        if found.states["counts"] == "stale":
            yield Notice(_STALE.format("counts"), _REMADE_BY["counts"])
        return
    if not city_of_posts(store).bbox:
        yield Notice("Nothing tells which city the posts are from, so there is no map.", "run --city NAME")
    yield from _about_geocodes(store, found)
    for name, words in _REMADE_BY.items():
        if found.states[name] == "stale":
            yield Notice(_STALE.format(name), words)
    if found.evaluation_warning and len(found.evaluation.scores):
        yield Notice(found.evaluation_warning)
    if city_of_posts(store).bbox and not places_inside(store, city_of_posts(store)):
        yield Notice("There is no gazetteer (a list of the city's places), so the map has no streets.", "places fetch")


def _about_geocodes(store: Store, found: Findings) -> Iterator[Notice]:
    freshness = Freshness(store)
    slots = freshness.timeline.closed_slots()
    outdated = freshness.outdated(stages.GEOCODES, slots)
    stale = len(freshness.recorded(stages.GEOCODES).keys() & outdated)

    def some(count: int) -> str:
        return f"{f'{count:,} of' if count < len(slots) else 'all'} the {len(slots):,} four-hour slots"

    if missing := len(outdated) - stale:
        yield Notice(f"The posts of {some(missing)} are still to be placed.", "run")
    if stale:
        yield Notice(f"Stale geocodes in {some(stale)}: posts, places or settings have changed since.", "run")
    if not (outdated or found.totals["confident"]) and found.totals["to_place"]:
        yield Notice("No post was placed with confidence. More geotags or place names would help.", "places add FILE")
