"""Staged files with a mistake that shows only once the city is known. Each function gives the cause, by file."""

from collections.abc import Callable

from pgent_lib.arrivals import copies
from pgent_lib.arrivals.staging import Arrivals
from pgent_lib.core.session import Session, in_box
from pgent_lib.places.city import looks_swapped
from pgent_lib.places.settings import CitySettings
from pgent_lib.reading.values.places import HOW_TO_SWAP
from pgent_lib.reading.values.zones import doubt_about

EVIDENT = 50  # geotags that are too many to be a few travellers


def refuse_mistaken(
    arrivals: Arrivals,
    stated: CitySettings,
    before: CitySettings,
    infer_city: Callable[[], CitySettings],
    more: Callable[[CitySettings], dict[int, str]] = lambda city: {},
) -> CitySettings:
    """Returns the city with the files that are left, and lists their `copies`. `before` is the city without them."""
    session = arrivals.session
    while True:
        city = infer_city()
        causes = _swapped(session, city, stated, before) or _zoneless(session, city)
        if not causes:
            copies.find_copies(session)
            causes = more(city) or copies.clashes(session)
        if not causes:
            return city
        arrivals.refuse({file: f"Cannot read {arrivals.names[file]}: {cause}" for file, cause in causes.items()})


def _zoneless(session: Session, city: CitySettings) -> dict[int, str]:
    """Clocks change on the quarter hour, so one time of each is enough."""
    times = session.frame(
        """SELECT DISTINCT file, to_timestamp(epoch_us(created_at) // 900_000_000 * 900) AS time
        FROM arrivals JOIN parts USING (part) WHERE is_zoneless"""
    )
    doubts = {
        file: doubt_about(rows["time"], city.timezone)
        for (file,), rows in times.partition_by("file", as_dict=True).items()
    }
    return {file: doubt for file, doubt in doubts.items() if doubt}


def _swapped(session: Session, city: CitySettings, stated: CitySettings, before: CitySettings) -> dict[int, str]:
    if city.bbox is None or not session.rows("FROM arrivals WHERE lat IS NOT NULL LIMIT 1"):
        return {}
    box, is_guess = city.bbox, False
    if not (stated.bbox or stated.name):
        if before.bbox and before.bbox != box and not looks_swapped(before.bbox, stated.timezone):
            box = before.bbox
        elif looks_swapped(box, stated.timezone):
            box, is_guess = (box[1], box[0], box[3], box[2]), not stated.timezone
    files = session.rows(
        f"""SELECT file FROM arrivals JOIN parts USING (part) WHERE lat IS NOT NULL GROUP BY file
        HAVING 2 * count_if({in_box("lon", "lat")} AND NOT {in_box()}) > count(*)
            AND (NOT $is_guess OR count(*) >= {EVIDENT} OR bool_or(is_order_assumed))""",
        box=list(box),
        is_guess=is_guess,
    )
    return {
        file: "latitude and longitude look swapped, since most geotags would lie in the city if they changed places. "
        f"{HOW_TO_SWAP} If they are right, give the city's box with --bbox WEST,SOUTH,EAST,NORTH."
        for (file,) in files
    }
