"""P-GENT's algorithms: frames and arrays in and out, with no state and no Dagster.

The functions for a notebook load on first use, so that importing the settings alone stays quick.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pgent_lib.notebook import Settings, find_events, find_seeds, geocode, read_posts

__all__ = ["Settings", "find_events", "find_seeds", "geocode", "read_posts"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pgent_lib import notebook

    return getattr(notebook, name)
