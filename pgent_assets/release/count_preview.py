"""What is said of a release of counts: its subject and terms, which are public, and its preview, which is not."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from pgent_assets.home import input_state, region
from pgent_assets.planning import not_places
from pgent_assets.planning.timeline import Timeline
from pgent_assets.release.count_release import CountRelease
from pgent_assets.release.defaults import EDGE_AUTHORS, is_city_inferred
from pgent_assets.release.proposal import Review
from pgent_lib.catalog.counts import AUTHORS_WHO
from pgent_lib.core import slots
from pgent_lib.core.boxes import spelled
from pgent_lib.counts import periods as calendar
from pgent_lib.counts.areas import Areas, expected_hexagons, hexagons
from pgent_lib.counts.contributions import Contributions
from pgent_lib.counts.mechanism import UNIT, Statistics
from pgent_lib.counts.topics import about_entries
from pgent_lib.counts.units import PLURALS
from pgent_lib.filters.geotag_filter import POINT
from pgent_lib.privacy import terms

USABLE = 3  # a typical count of this many standard errors
_MOST_LISTED = 3


def subject(release: CountRelease) -> str:
    query, areas = release.query, release.areas
    kind, where = ("Maps", "cell") if release.grid else ("Counts", "area")
    who = f"authors who {AUTHORS_WHO[query.of or '']}" + f" and mention {query.topic_text}" * bool(query.topic)
    who += f", labelled {' or '.join(query.label_values)}" * bool(query.label_values)
    when = "all dates together" if query.period == "all" else f"each {query.period}"
    where = PLURALS[areas.unit] if areas.unit else f"{where}s"
    return f'{kind} named "{release.name}": for each of {len(areas):,} {where}, the {who}, for {when}'


def public_inputs(release: CountRelease) -> str:
    """The release's own terms."""
    query, city, listed = release.query, release.city, release.store.settings.not_places
    said = [f"Epsilon {query.epsilon:g}", f"dates {release.days[0]} to {release.days[1]}"]
    said += [f"box {spelled(city.bbox)}"] if city.bbox else []
    said += [f"region {'; '.join(release.region)}"] * bool(release.region) + [f"time zone {city.zone}"]
    if not query.counts_names:
        said.append(f"{len(listed.town_tags)} points listed as town tags and {len(listed.venues)} as venues")
    remarks = _about_areas(release), _about_defaults(release), terms.NOT_THERE.get(query.of or "")
    return " ".join(filter(None, [f"{', '.join(said)}.", *remarks, query.labels and terms.LABELS]))


def _about_areas(release: CountRelease) -> str | None:
    areas = release.areas
    if not areas.unit:
        return areas.about_floor()
    source = f"The {PLURALS[areas.unit]} are listed from the built-in gazetteer, and not from the posts."
    return " ".join(filter(None, [source, areas.about_floor()]))


def _about_defaults(release: CountRelease) -> str | None:
    store, query, has_city = release.store, release.query, bool(release.city.bbox)
    by_geotags = has_city and release.areas.are_cells and not len(input_state.city_places(store))
    defaults = {
        "the city's box, with its time zone": has_city and is_city_inferred(store),
        "the region": query.counts_names and region.is_found(store),
        "the time zone": not has_city and region.is_zone_found(store),
        "the first date": not query.first_day,
        "the last date": not query.last_day,
        "the extent of the cells, unless it was stated": by_geotags,
    }
    if taken := [name for name, is_default in defaults.items() if is_default]:
        return (
            f"The archive gave {'; '.join(taken)}. That lies outside the guarantee: no edge rests on fewer than "
            f"{EDGE_AUTHORS} authors, but one more author can move it."
        )
    return None


def review(release: CountRelease) -> Review:
    found, (contributions, exact) = release.evidence.authors_by_entry(release.periods), release.exact
    error, typical = _error(release, contributions, exact, release.periods)
    of_names, located = release.query.counts_names, "authors" if release.query.counts_names else "located authors"
    lines = {
        "Region": "; ".join(release.region),
        "Areas": _about_areas(release),
        "Defaults": _about_defaults(release),
        "In part": _about_partial_periods(release),
        "Overlaps": release.areas.about_overlaps(),
        "Topic": about_entries(found),
        "Labels": release.labels[1],
        "Authors": f"{len(np.unique(contributions.author)):,}; each weighs at most 1 in a period, and "
        f"{release.plan(release.periods).cap} in all",
        "Too coarse": of_names and _about_coarser(release, contributions),
        "Error": f"about {error:.2g} authors in each count"
        + (f", or {error / typical:.0%} of a typical one, which is {typical:,.1f} {located}" if typical else ""),
        "Too fine": 0 < typical < USABLE * error and f"most counts will be lost in the noise. {_remedies(release)}",
        "Town tags": _about_piles(release),
    }
    mistakes = []
    if found and not any(authors for entry, authors in found.items() if not entry.startswith("-")):
        mistakes = ["Nobody mentions the topic. Check its spelling, or end a word with * for all its forms."]
    elif release.query.labels and not (contributions.group < len(release.query.label_values)).any():
        mistakes = ["No post on those dates has one of the labels. Check their ids and --label-values."]
    elif not typical and of_names:
        mistakes = ["Nobody names a place in any area. Check --by, --of and the dates, or take larger areas."]
    elif not typical:
        where = "the box. Check --bbox WEST,SOUTH,EAST,NORTH, its signs" if release.grid else "any area. Check --by"
        mistakes = [f"Nobody is in {where}, and the dates."]
    return Review({label: line for label, line in lines.items() if line}, mistakes)


def _error(
    release: CountRelease, contributions: Contributions, exact: Statistics[np.ndarray], periods: Sequence[range]
) -> tuple[float, float]:
    """The noise, and the count that half of the located reach, both with the cap made up for."""
    labels = len(release.evidence.selection.labels)
    sums, weight = exact.sums[:, :labels] / UNIT, contributions.weight[contributions.group < labels].sum()
    factor, counts = weight / sums.sum() if sums.any() else 1, sums[..., :-2].ravel()
    typical = np.quantile(counts, 0.5, weights=counts, method="inverted_cdf") if counts.any() else 0
    return release.plan(periods).standard_errors.sums * factor, float(typical * factor)


def _remedies(release: CountRelease) -> str:
    """The shortest longer period and the finest hexagons that would give a usable error."""

    def usable(choices: dict[str, tuple[Areas, list[range]]]) -> Iterator[str]:
        for words, (areas, periods) in choices.items():
            error, typical = _error(release, *release.exact_for(areas, periods), periods)
            if typical >= USABLE * error:
                yield f"{words} ({error / typical:.0%})"
                return

    names, box = calendar.PERIODS, release.areas.box
    longer = {
        f"--period {name}": (release.areas, calendar.periods_between(name, *release.days))
        for name in names[names.index(release.query.period) + 1 :]
    }
    larger = {
        f"larger areas, such as --by h3:{level}": (hexagons(level, box), release.periods)
        for level in (7, 6, 5)
        if not (release.grid or release.query.counts_names) and expected_hexagons(level, box) < len(release.areas)
    }
    if ways := [*usable(longer), *usable(larger), *["fewer --cells"] * bool(release.grid)]:
        return f"For a usable error take {', or '.join(ways)}."
    return "It takes larger areas, more authors or a larger epsilon."


def _about_coarser(release: CountRelease, contributions: Contributions) -> str | None:
    if not (coarser := contributions.direct[:, [-1]].sum() / len(release.periods)):
        return None
    return f"{coarser:,.1f} authors in an average period name only something larger than an area, and count for none"


def _about_partial_periods(release: CountRelease) -> str | None:
    timeline, day, partial = Timeline(release.store), slots.SLOTS_PER_DAY, []
    for period, bounds in zip(
        release.periods, calendar.bounds_of(release.periods, release.city.zone).rows(), strict=True
    ):
        days = [timeline.count("posts", range(first, min(first + day, period.stop))) for first in period[::day]]
        if not all(days):
            covered = f"posts on {sum(map(bool, days))} of its {len(days)} days" if any(days) else "no post"
            partial.append(f"{calendar.describe(release.query.period, *bounds)} ({covered})")
    if not partial:
        return None
    listed = partial if len(partial) <= _MOST_LISTED else [*partial[:2], f"{len(partial) - 3:,} more", partial[-1]]
    return f"the archive covers these periods only in part, and later posts will not change them: {'; '.join(listed)}"


def _about_piles(release: CountRelease) -> str | None:
    """The town tags that other authors' posts gave away, and that the release therefore takes for places."""
    points = release.evidence.geotags.select(POINT.alias("point"), "author")
    crowded = points.unique().group_by("point").len().filter(pl.col("len") >= EDGE_AUTHORS)
    if crowded.is_empty():
        return None
    piles = not_places.listed(release.store).join(crowded, "point").sort("len", descending=True).head(_MOST_LISTED)
    options = " ".join(f"--town-tag {lat:.4f},{lon:.4f}" for lat, lon in piles["lat", "lon"].rows())
    return options and f"large piles that look like town tags are counted. To list them: pgent not-places {options}"
