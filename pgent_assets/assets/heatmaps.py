"""Sensor readings, and the released maps of readings or of crowds."""

import json
from pathlib import Path
from typing import Any, Literal

import dagster as dg
import shapely
from pydantic import Field

from pgent_assets.assets import picture, spending
from pgent_assets.assets.common import Results, ScopeConfig, check_rows, materialized, runs_alone, table_assets
from pgent_assets.assets.spending import SpendConfig, preview_metadata
from pgent_assets.home.store import Store
from pgent_assets.ingestion.input_files import load_readings
from pgent_assets.orchestration.resources import PreparedParam, PreviewsParam, StoreParam
from pgent_assets.release import counts, sensor_maps
from pgent_assets.release.proposal import Proposal
from pgent_lib.catalog.heatmaps import HEATMAP_CELLS, HEATMAPS, READINGS
from pgent_lib.core.errors import PgentError
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.heatmap.series import CrowdSeries, Series
from pgent_lib.privacy.noise import noise_threshold
from pgent_lib.reading.files import find_files

_READ_AS = "readings_read_as"  # in `meta`: the files, `row_is_person` and the settings' version


class ReadingsConfig(dg.Config):
    files: list[str] = Field([], description="Files, folders or globs whose readings replace the table's.")
    row_is_person: bool = Field(False, description="Without a contributor column: each row is a different person.")


class HeatmapsConfig(ScopeConfig, SpendConfig):
    kind: Literal["sensor", "crowd"] = Field(description="sensor: the table readings. crowd: authors, or their topic.")
    epsilon: float | None = Field(
        None, description="Privacy loss of each sensor map, or of all crowd maps. Unset: 1 for a crowd."
    )
    bbox: list[float] | None = Field(None, description="W, S, E, N. Unset, for a crowd: the city's busy part.")
    range: list[float] | None = Field(None, description="Lowest and highest value of a sensor. Readings are clamped.")
    period: str | None = Field(None, description="slot, day, week or all. Unset: slot for a sensor, week for a crowd.")
    name: str | None = Field(None, description="The series. Unset: sensor, crowd or topic WORDS.")
    cells: int | None = Field(None, description="Cells along a side. Unset: from the number of people.")
    method: Literal["grid", "tree"] = Field("grid", description="tree: the paper's index, for a sensor.")
    tree: dict[str, Any] = Field({}, description="Its depth, alpha, beta, max_fan_out or min_people.")


@table_assets([READINGS], "heatmaps")
def readings(config: ReadingsConfig, store: StoreParam) -> Results:
    if runs_alone() and not config.files:
        raise PgentError("No readings were named. In the Launchpad, list their `files`.")
    files = [file.resolve() for file in find_files(config.files)] if config.files else []
    yield materialized(store, READINGS, {"rejected": _load(store, files, config.row_is_person) if files else 0})


def _load(store: Store, files: list[Path], row_is_person: bool) -> int:
    rejected = load_readings(store, files, row_is_person=row_is_person)
    store.set_meta("warehouse", _READ_AS, json.dumps([list(map(str, files)), row_is_person, _settings_version(store)]))
    return rejected


def _reload_if_outdated(store: Store) -> None:
    """A release is final, so it must not rest on readings that today's settings would read otherwise."""
    files, row_is_person, version = json.loads(store.meta("warehouse", _READ_AS) or "[null, null, null]")
    if files and version != _settings_version(store):
        store.tell("The reading settings or the time zone have changed, so the sensor files are read again.")
        _load(store, list(map(Path, files)), row_is_person)


def _settings_version(store: Store) -> str:
    return fingerprint_of(store.settings.reading.model_dump_json(), store.settings.city.timezone)


@table_assets([HEATMAPS, HEATMAP_CELLS], "heatmaps", [READINGS.name, "posts", "places"], checked=HEATMAP_CELLS)
def heatmaps(config: HeatmapsConfig, store: StoreParam, prepared: PreparedParam, previews: PreviewsParam) -> Results:
    def propose() -> Proposal:
        stated = config.model_dump(exclude={"kind", *SpendConfig.model_fields}, exclude_defaults=True)
        if config.kind == "sensor":
            _reload_if_outdated(store)
            return sensor_maps.propose(store, Series.parse(stated, "the heatmap"))
        return counts.propose_map(store, CrowdSeries.parse(stated, "the heatmap"))

    if not (bill := spending.release(store, config, propose, prepared, previews)):
        yield check_rows(store, HEATMAP_CELLS)
        return
    shown = _picture(store, bill.proposal.series)
    yield materialized(store, HEATMAPS, shown | preview_metadata(bill))
    yield materialized(store, HEATMAP_CELLS, shown)


def _picture(store: Store, name: str) -> dict[str, dg.MetadataValue]:
    """A picture of the series' fullest map, without the cells that are within the noise."""
    cells = store.frame(
        f"""WITH cells AS (FROM ({HEATMAP_CELLS.source}) WHERE name = $name AND is_leaf)
        SELECT west, south, east, north, people, people_se FROM cells
        WHERE (period, slot) = (
            SELECT (period, slot) FROM cells GROUP BY period, slot ORDER BY sum(people) DESC LIMIT 1)""",
        name=name,
    )
    if cells.is_empty():
        return {}
    *edges, people, errors = cells.to_numpy().T
    people = people * (people >= noise_threshold(len(cells)) * errors)
    return {"map": picture.shaded(shapely.box(*edges), people, "People in each cell of the fullest map")}
