"""Warnings and next steps to print after a run."""

import re
import shlex
from collections.abc import Iterable
from itertools import islice

from pgent_assets.home import input_state
from pgent_assets.home.paths import Home
from pgent_assets.home.store import Store
from pgent_assets.planning import products
from pgent_lib.catalog.posts import IS_GEOTAG, IS_TO_PLACE
from pgent_lib.core.boxes import spelled
from pgent_lib.core.session import in_box
from pgent_lib.places.city_lookup import AUTHOR_AND_CELL, located_in

# Fewer posts than this in another city are a few travellers'.
OTHER_CITY_POSTS, OTHER_CITY_SHARE, OTHER_CITY_AUTHORS = 20, 0.02, 3
_MOST_CITIES = 8
_WORTH_TELLING = 0.1  # of the posts to place
_WITHOUT_A_CITY = (
    "To estimate where in one city posts were written, add it with --city NAME, and its gazetteer with --places FILE."
)


def after_run(store: Store) -> list[str]:
    if store.settings.is_regional:
        return [_WITHOUT_A_CITY, "", "Next:", *listed(store.home, _regional_steps(store))]
    warnings = filter(None, (input_state.lack_of_evidence(store), *about_other_cities(store)))
    return [*warnings, *_about_old_geotags(store), "", "Next:", *listed(store.home, _steps(store))]


def command(home: Home, words: str) -> str:
    """A command as the user would type it, with `--home` if that is needed."""
    return f"pgent {words}" + ("" if home == Home.locate() else f" --home {shlex.quote(home.spelled())}")


def listed(home: Home, steps: Iterable[tuple[str, str]]) -> list[str]:
    """Commands, each with its purpose as a comment, so that a whole line can be pasted."""
    commands = {command(home, words): purpose for words, purpose in steps}
    return [f"  {line:<{max(map(len, commands))}}  # {purpose}" for line, purpose in commands.items()]


def about_other_cities(store: Store) -> list[str]:
    """The cities that geotags and place tags point to, if there is more than the home's."""
    if not (box := input_state.city_of_posts(store).bbox):
        return []
    located, is_here = f"({located_in('posts')})", in_box("lat", "lon")
    ((total, here),) = store.rows(f"SELECT count(*), count(*) FILTER ({is_here}) FROM {located}", box=list(box))
    least = max(OTHER_CITY_POSTS, OTHER_CITY_SHARE * total)
    if total - here < least:
        return []
    from pgent_lib.places.city import cities_among

    cells = store.frame(
        f"SELECT {AUTHOR_AND_CELL}, count(*) AS posts FROM {located} WHERE NOT {is_here} GROUP BY ALL",
        box=list(box),
    )
    others = [
        (int(rows["posts"].sum()), city)
        for city, rows in islice(cities_among(cells), _MOST_CITIES)
        if rows["posts"].sum() >= least and rows["user_id"].n_unique() >= OTHER_CITY_AUTHORS
    ]
    lines = [
        "This archive covers several cities, and a home places the posts of one. Posts with a geotag or place tag:",
        f"  {input_state.city_name(store) or spelled(box)}: {here:,}, this home's city",
    ]
    for posts, city in sorted(others, key=lambda other: -other[0]):
        where = f"--city {shlex.quote(city.name)}" if city.name else f"--bbox {spelled(city.box)}"
        folder = re.sub(r"\W+", "_", (city.name or "other city").partition(",")[0].lower())
        lines.append(
            f"  {city.name or spelled(city.box)}: {posts:,}. Run it with: pgent run FILE... {where} --home {folder}"
        )
    doubt = "  A post whose tag, profile and author's geotags say nothing is taken to be from this home's city."
    return [*lines, doubt] if others else []


def _about_old_geotags(store: Store) -> list[str]:
    """Only earlier geotags teach, and only for so long."""
    days = store.settings.matching.history_days
    ((to_place, early, late),) = store.rows(
        f"""WITH slots AS (
            SELECT slot, count(*) FILTER ({IS_TO_PLACE}) AS to_place,
                max(slot) FILTER (bool_or({IS_GEOTAG} AND {in_box()})) OVER (ORDER BY slot) AS taught
            FROM posts GROUP BY slot
        ) SELECT sum(to_place), sum(to_place) FILTER (taught IS NULL),
            sum(to_place) FILTER (taught + to_days($days) < slot) FROM slots""",
        box=list(store.settings.city.area),
        days=days,
    )
    lines = []
    if late and late >= _WORTH_TELLING * to_place:
        lines.append(
            f"Old geotags: {late:,} posts were made more than {days:,} days after the latest geotag, so no geotag "
            "helps to place them. Raise matching.history_days with --set, or add a gazetteer."
        )
    if early and _WORTH_TELLING * to_place <= early and input_state.geotags_inside(store):
        lines.append(
            f"Late geotags: {early:,} posts were made before the first geotag. A post learns only from earlier "
            "ones, so these need a gazetteer."
        )
    return lines


def _steps(store: Store) -> Iterable[tuple[str, str]]:
    if not input_state.places_inside(store, store.settings.city):
        yield "places fetch", "or `places add FILE`, then run again: place names place more posts"
    if input_state.geotags_inside(store) and products.state(store, products.EVALUATION) != "done":
        yield "evaluate", "how accurate it is on this archive"
    yield "report", "a map of the results, as one page"
    yield "counts --by h3:8 --out counts.csv", "authors by area; --by also takes a file of districts"
    yield "release counts --by h3:8 --period all --epsilon 2", "counts that may be published, after a preview"


def _regional_steps(store: Store) -> Iterable[tuple[str, str]]:
    by = "country" if store.settings.mentions.region == ("world",) else "town"
    yield f"counts --by {by} --period all --out counts.png", "who wrote about where; --by also takes a file of areas"
    yield "report", "a map of the results, as one page"
    yield "export --table mentions --out mentions.csv", "each name, with its place and confidence"
    yield f"release counts --by {by} --period all --epsilon 2", "counts that may be published, after a preview"
