"""The box that each stored input was clipped to, and who chose it.

An input that was clipped to a box from the archive shows that box, so it is no public input and cannot confirm it.
"""

from typing import Literal, NamedTuple

from pgent_assets.home.input_state import users_city
from pgent_assets.home.store import Store
from pgent_lib.catalog.places import CLIPS
from pgent_lib.core.boxes import Edges, covers
from pgent_lib.core.errors import PgentError

Kind = Literal["places", "download", "areas"]
_OUTGROWN_FILE = "{} is of an earlier box. Add or fetch it again, or use `pgent places remove`."
_OUTGROWN_AREAS = "The stored set {} holds only the areas in the home's earlier box. Give --by its file."


class Clip(NamedTuple):
    box: Edges
    chosen_by: Literal["user", "archive"]


def chooser_of(store: Store, box: Edges | None) -> Literal["user", "archive"]:
    """The user, if their box or town's name alone gives this box."""
    stated = users_city(store)
    if stated.name and not stated.bbox:
        import polars as pl

        from pgent_lib.places.city import complete_city

        stated = complete_city(stated, pl.DataFrame())
    return "user" if stated.bbox == box else "archive"


def record(store: Store, kind: Kind, name: str, box: Edges | None) -> None:
    """Without a box, the input is whole or gone."""
    store.execute(f"DELETE FROM {CLIPS} WHERE kind = $kind AND name = $name", kind=kind, name=name)
    if box:
        row = {"kind": kind, "name": name, "box": list(box), "chooser": chooser_of(store, box)}
        store.execute(f"INSERT INTO {CLIPS} VALUES ($kind, $name, $box, $chooser)", **row)


def clip_of(store: Store, kind: Kind, name: str) -> Clip | None:
    rows = store.rows(f"SELECT box, chosen_by FROM {CLIPS} WHERE kind = $kind AND name = $name", kind=kind, name=name)
    return next((Clip(tuple(box), chosen_by) for box, chosen_by in rows), None)


def is_public(store: Store, kind: Kind, name: str) -> bool:
    return not (clip := clip_of(store, kind, name)) or clip.chosen_by == "user"


def require_cover(store: Store, kind: Kind, name: str, box: Edges | None) -> Edges | None:
    """The box that the input was clipped to, if any. It is refused unless that covers this one."""
    if (clip := clip_of(store, kind, name)) and not (box and covers(clip.box, box)):
        raise PgentError((_OUTGROWN_AREAS if kind == "areas" else _OUTGROWN_FILE).format(name))
    return clip.box if clip else None
