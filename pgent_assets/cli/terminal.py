"""What commands do at the terminal: print, ask for consent, and open a home with progress bars."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import click

from pgent_assets.home.paths import Home
from pgent_lib.core.errors import PgentError

if TYPE_CHECKING:
    from pgent_assets.home.store import Store
    from pgent_assets.release.proposal import Preview


def say(*paragraphs: Iterable[str]) -> None:
    for lines in paragraphs:
        for line in lines:
            click.echo(line)


def warn(message: str) -> None:
    click.echo(message, err=True)


@dataclass(frozen=True)
class Consent:
    """The user's answer to a preview. Calling it returns only if the release may go on."""

    yes: bool
    dry_run: bool

    def __call__(self, preview: "Preview | None") -> None:
        from pgent_assets.release.proposal import NOTHING_NEW

        if bars := click.get_current_context().meta.get("bars"):
            bars.stop()
        say(preview.lines if preview else [NOTHING_NEW])
        asks = sys.stdin.isatty() and not self.yes
        if preview and (asks or self.yes or self.dry_run):
            say(f"This looks like a mistake. {mistake}" for mistake in preview.mistakes)
        if self.dry_run:
            say(["Dry run: nothing was spent or released."])
            raise click.exceptions.Exit
        if preview and asks and not click.confirm("Release it? This cannot be undone."):
            raise PgentError("Nothing was released, since you declined.")
        if preview and not (asks or self.yes):
            preview.refuse_mistakes("add --yes")


@dataclass(frozen=True)
class Workspace:
    """The home that a command works in, and the settings that its options change."""

    home: Home
    settings: dict[str, str] = field(default_factory=dict)
    city: dict[str, str] = field(default_factory=dict)  # any of name, bbox and timezone

    @contextmanager
    def open(self, *, dry_run: bool = False, may_be_empty: bool = False) -> Iterator["Store"]:
        """Yield the store with the changed settings, which are saved unless it is a dry run."""
        from pgent_assets.home import input_state, limits, settings_file
        from pgent_assets.home.opening import open_store
        from pgent_assets.orchestration.status import mirroring

        if not may_be_empty:
            self.home.require_data()
        before = settings_file.load(self.home)
        changes = self._city_changes(before.city.model_dump()) | self.settings
        settings_file.changed(before, changes)  # a mistake is refused before any waiting
        with open_store(self.home, wait=warn) as store, mirroring(store), _progress_bars(store):
            store.saves_settings = not dry_run
            limits.set_settings(store, changes)
            if changes and not dry_run:
                warn(f"Saved in {self.home.settings.name}: {', '.join(changes)}.")
            if self.city:
                input_state.move_city(store, before.city.bbox, self.city)
            yield store

    def _city_changes(self, saved: dict) -> dict[str, str]:
        """A name alone replaces the saved box, and a box alone the saved name."""
        if "name" in self.city:
            from pgent_lib.places.towns import towns_named

            towns_named(self.city["name"])  # an unknown name is refused before it is saved
        cleared = {key: "" for key in ("name", "bbox") if saved[key] and self.city.keys() & {"name", "bbox"}}
        return {f"city.{key}": value for key, value in (cleared | self.city).items()}


@contextmanager
def reading(home: Home) -> Iterator["Store"]:
    """Yield the store, read-only."""
    from pgent_assets.home.opening import open_store

    with open_store(home, read_only=True, wait=warn) as store:
        yield store


@contextmanager
def _progress_bars(store: "Store") -> Iterator[None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = "{task.description:<20}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bars: dict[str, TaskID] = {}
    with Progress(*columns, console=console, disable=not console.is_terminal, refresh_per_second=4) as progress:

        def show(task: str, done: int, total: int) -> None:
            if task not in bars:
                bars[task] = progress.add_task(task)
            progress.update(bars[task], completed=done, total=total)

        store.on_progress = show
        click.get_current_context().meta["bars"] = progress
        yield
