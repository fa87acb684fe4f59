"""The `pgent` command. Each module imports its heavy parts when it runs, so `--help` and `status` stay quick."""

import atexit
import ctypes
import gc
import importlib
import os
import pkgutil
import sys
from contextlib import suppress

import click

_M_ARENA_MAX = -8  # from malloc.h


class _Commands(click.Group):
    """The command `a-b` is `a_b` in the module of that name. Only the one that runs is imported."""

    def list_commands(self, context: click.Context) -> list[str]:
        return sorted(
            module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__) if module.name != "common"
        )

    def get_command(self, context: click.Context, command: str) -> click.Command | None:
        name = command.replace("-", "_")
        return (
            getattr(importlib.import_module(f"{__name__}.{name}"), name)
            if command in self.list_commands(context)
            else None
        )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="pgent")
def pgent() -> None:
    """Estimate where in a city posts were written, and publish the result without exposing their authors."""


def main() -> None:
    gc.set_threshold(2_000_000)  # the libraries' millions of import-time objects are not worth scanning
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our own threads fill the cores, and its idle ones spin
    atexit.register(gc.freeze)
    with suppress(AttributeError, TypeError):  # only glibc has it, and only there does each thread hoard what it frees
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    try:
        pgent()
    except Exception as error:
        if os.environ.get("PGENT_DEBUG"):
            raise
        from pgent_assets.home.failures import safe_message

        sys.exit(f"Error: {safe_message(error)}")
