"""All state and wiring: the stored files, the Dagster assets and the command line.

`open_home` loads on first use, so that a command starts quickly.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pgent_assets.views.home_view import open_home

__all__ = ["open_home"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pgent_assets.views.home_view import open_home

    return open_home
