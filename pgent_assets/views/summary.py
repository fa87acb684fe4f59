"""Summarise a home for the terminal. It gives counts and common places, never a post, an author or a position."""

from pgent_assets.home import input_state, region
from pgent_assets.home.store import Store
from pgent_assets.planning import products, stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.timeline import Timeline
from pgent_assets.release.summary import about_releases
from pgent_lib.catalog.mentions import SURE
from pgent_lib.catalog.posts import IS_COUNTED, IS_TO_PLACE, LACKS_AUTHOR
from pgent_lib.core.boxes import spelled
from pgent_lib.core.slots import number_of
from pgent_lib.reading.files import summarize_notes

_MOST_CREDITS = 4


def about_input(store: Store) -> list[str]:
    if store.settings.is_regional:
        gazetteer = about_gazetteer(store) if store.rows("FROM places LIMIT 1") else []
        return [*about_posts(store), *about_region(store), *gazetteer]
    return [*about_posts(store), *about_city(store), *about_region(store), *about_gazetteer(store)]


def about_posts(store: Store) -> list[str]:
    timeline = Timeline(store)
    posts, geotags = timeline.count("posts"), timeline.count("geotags")
    lines = [f"Posts: {posts:,}, of which {geotags:,} are geotagged."]
    if posts and not (geotags or store.settings.is_regional):
        lines.append("There are no geotags at all, so only a gazetteer can tell where they were written.")
    if geotags and input_state.city_of_posts(store).bbox and (far := geotags - input_state.geotags_inside(store)):
        lines.append(f"Far away: {far:,} geotags lie outside the city. They are kept, but are no evidence.")
    if strays := posts - sum(timeline.count("posts", period) for period in timeline.periods()):
        lines.append(
            f"Stray dates: {strays:,} posts lie more than city.max_gap_days from the rest and get no slot run."
        )
    if unsigned := input_state.posts_without_author(store):
        lines.append(
            f"No authors: {unsigned:,} posts have none, so each counts as its own author, and a release would protect "
            "single posts and not people."
        )
    query = "SELECT count(*) FROM ingested_files WHERE reading != $now"
    if files := store.value(query, now=input_state.reading_of(store)):
        lines.append(f"Kept as read under earlier reading settings: {_counted(files, 'file')}.")
    lines += summarize_notes(store.rows("FROM file_notes"))
    rejected = store.value("SELECT count(*) FROM rejected_rows")
    return [*lines, f"Rejected rows: {rejected:,}" + (" (see the table rejected_rows)." if rejected else ".")]


def about_city(store: Store) -> list[str]:
    city = store.settings.city
    if not (city.bbox and city.timezone):
        return [f"City: not settled until the first run. Slots are in {city.timezone or Timeline(store).zone} for now."]
    name = input_state.city_name(store)
    return [f"City: {f'{name}; ' if name else ''}time zone {city.timezone}, box {spelled(city.bbox)} (W,S,E,N)."]


def about_region(store: Store) -> list[str]:
    settings = store.settings
    if not settings.mentions.region:
        is_told = settings.mentions.keep_fresh and settings.city.bbox
        return [f"Region: {region.in_force(store)[0]}, which holds the city. --region changes it."] if is_told else []
    line = f"Region: {'; '.join(settings.mentions.region)}"
    if region.is_found(store):
        why = "since none stands out among" if settings.mentions.region == ("world",) else "found from"
        line += f", {why} the places that the posts name. --region changes it"
    if not settings.is_regional:
        return [f"{line}."]
    zone = f"Time zone: {Timeline(store).zone}"
    return [f"{line}.", zone + ("." if input_state.users_city(store).timezone else ". --timezone changes it.")]


def about_gazetteer(store: Store) -> list[str]:
    if not (places := store.value("SELECT count(*) FROM places")):
        return ["Gazetteer: none."]
    if store.settings.city.bbox:
        line = f"Gazetteer: {_counted(input_state.places_inside(store, store.settings.city), 'place')} in the city."
    else:
        line = f"Gazetteer: {_counted(places, 'place')}. The home has no city yet, so all are kept."
    unreadable = store.value("SELECT sum(unreadable) FROM place_files")
    line += f" Left out for lack of a readable position: {_counted(unreadable, 'row')}." if unreadable else ""
    others = store.rows("SELECT parse_filename(file), left_out FROM place_files WHERE left_out NOT NULL ORDER BY file")
    notes = summarize_notes(store.rows("SELECT file, note FROM place_files WHERE note NOT NULL ORDER BY file"))
    return [line, *(f"Left out of {file}: {what}." for file, what in others), *notes]


def about_place_files(store: Store) -> list[str]:
    files = store.rows(
        """SELECT file, places, shapes, coalesce(scenery, 0), unreadable FROM place_files
        JOIN (SELECT file, count(*) AS places, count(shape) AS shapes FROM places GROUP BY file) USING (file)
        LEFT JOIN (SELECT file, count(*) AS scenery FROM scenery GROUP BY file) USING (file) ORDER BY file"""
    )
    lines = []
    for file, places, *others in files:
        meanings = "with a line or outline", "nameless shapes for the map", "left out"
        details = "".join(f", {count:,} {meaning}" for count, meaning in zip(others, meanings, strict=True) if count)
        lines.append(f"  {store.home.path / file}: {_counted(places, 'place')}{details}")
    sources = store.rows(
        "SELECT source FROM places WHERE NOT ends_with(file, source) GROUP BY 1 ORDER BY count(*) DESC, 1"
    )
    if credits := "; ".join(source for (source,) in sources[:_MOST_CREDITS]):
        lines.append(f"Credit: {credits}" + (", and others in places.source" if len(sources) > _MOST_CREDITS else ""))
    return lines


def about_slots(store: Store) -> list[str]:
    freshness = Freshness(store)
    slots = freshness.timeline.closed_slots()
    if not slots:
        return ["Slots: none has closed yet."]
    lines = [f"Slots: {len(slots):,}, {freshness.timeline.describe(slots)}."]
    for stage in stages.STAGES:
        done, stale, missing = map(len, freshness.tally(stage, slots))
        if ((done or stale) and stages.applies(stage, store.settings)) or stage in stages.wanted(store.settings):
            lines.append(f"  {stage.name:<20}{done:>7,} done{stale:>7,} stale{missing:>7,} missing")
    states = {
        product.name: products.state(store, product)
        for product in products.PRODUCTS
        if stages.applies(product, store.settings)
    }
    lines.append(f"Across slots: {', '.join(f'{name} {state}' for name, state in states.items())}.")
    released = store.rows(
        "SELECT slot, arg_max(fingerprint, edition) FROM ledger.releases WHERE edition > 0 GROUP BY 1"
    )
    changed = sorted(
        number_of(slot) for slot, then in released if then != freshness.fingerprint(stages.GEOCODES, number_of(slot))
    )
    if changed:
        lines.append(
            f"Released but now stale: {len(changed):,} slots, {freshness.timeline.describe(changed)}. "
            "Their rows stand; `pgent release-again` draws anew and charges again."
        )
    return lines


def about_results(store: Store) -> list[str]:
    is_regional, has_mentions = store.settings.is_regional, store.settings.mentions.are_wanted
    tables = "table mentions" if is_regional else f"tables {'mentions, ' * has_mentions}geocodes and events"
    return [
        *([] if is_regional else _about_geocodes(store)),
        *(_about_mentions(store) if has_mentions else []),
        f"Private: the {tables} in {store.home.file('warehouse')}",
        *about_releases(store),
    ]


def most_named(store: Store) -> list[str]:
    """The commonest places and unknown names. These are words of posts, so they go to the terminal and nowhere else."""
    if not store.rows("FROM mentions LIMIT 1"):
        return []
    from pgent_lib.geoparsing.summary import LIKELY, describe_mentions

    likely = store.frame(
        f"""SELECT hash(post_id) AS post_id, if({LACKS_AUTHOR}, NULL, hash(user_id)) AS user_id,
            field, name, kind, region, country, mentions.lat, mentions.lon, confidence
        FROM mentions JOIN posts USING (post_id) WHERE confidence >= {LIKELY}"""
    )
    return list(describe_mentions(likely))


def _about_mentions(store: Store) -> list[str]:
    ((own, reposts),) = store.rows(f"SELECT count_if({IS_COUNTED}), count_if(is_repost) FROM posts")
    known = f"field = 'text' AND lat NOT NULL AND confidence >= {SURE}"
    naming = store.value(f"SELECT count(DISTINCT post_id) FROM mentions WHERE {known}")
    line = f"Naming a known place: {naming:,} of {_counted(own or 0, 'post')} (confidence {SURE:g} or more)."
    return [line + (f" Left out, as in counts: {_counted(reposts, 'repost')}." if reposts else "")]


def _about_geocodes(store: Store) -> list[str]:
    to_place = store.value(f"SELECT count(*) FROM posts WHERE {IS_TO_PLACE}")
    tables = "geocodes", "confident_geocodes", "events"
    guesses, confident, events = (store.value(f"SELECT count(*) FROM {table}") for table in tables)
    matching = store.settings.matching
    bar = f"confidence {matching.min_confidence:g} or more" if matching.method == "ranker" else "above the threshold"
    return [
        *_about_not_places(store),
        f"Placed: {confident:,} of the {_counted(to_place, 'post')} without a geotag ({bar}). "
        f"Best guesses, however unsure: {guesses:,}.",
        f"Events: {events:,}.",
    ]


def _about_not_places(store: Store) -> list[str]:
    found = dict(store.rows("SELECT kind, count(*) FROM not_places GROUP BY kind"))
    listed = [_counted(found[kind], noun) for kind, noun in (("town", "town tag"), ("bot", "bot")) if kind in found]
    return [f"Not taken for places: {' and '.join(listed)} (see the table not_places)."] if listed else []


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
