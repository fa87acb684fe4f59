"""P-GENT's algorithms: frames and arrays in and out, with no state and no Dagster.

The public names load on first use, so that importing the settings alone stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pgent_lib.core.errors import PgentError
    from pgent_lib.notebook.functions import (
        count_by_area,
        find_events,
        find_mentions,
        find_seeds,
        geocode,
        read_places,
        read_posts,
        to_geopandas,
    )
    from pgent_lib.notebook.geocoder import Geocoder
    from pgent_lib.settings import Settings

__all__ = [
    "Geocoder",
    "PgentError",
    "Settings",
    "count_by_area",
    "find_events",
    "find_mentions",
    "find_seeds",
    "geocode",
    "read_places",
    "read_posts",
    "to_geopandas",
]
_MODULES = {
    "Geocoder": "notebook.geocoder",
    "PgentError": "core.errors",
    "Settings": "settings",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'notebook.functions')}"), name)


def __dir__() -> list[str]:
    return __all__
