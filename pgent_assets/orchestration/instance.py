"""The home's Dagster instance, shared by the command line and the UI."""

import os
import re
from importlib.resources import files
from typing import Any

import dagster as dg
import yaml

from pgent_assets.home.paths import Home, replacing
from pgent_assets.orchestration.internals import event_log
from pgent_lib.core.errors import PgentError

_ENTRY = re.compile(r"(?:^#.*\n)*^[^\s#-].*\n(?:(?:[ \t#]*\n|[ \t#].*\n)*[ \t].*\n)?", re.MULTILINE)
_RIVALS = {"event_log_storage": "storage", "run_queue": "run_coordinator"}  # Dagster refuses to have both


def open_instance(home: Home) -> dg.DagsterInstance:
    """It also points this process and its children at the home."""
    home.create()
    os.environ["DAGSTER_HOME"] = str(home.dagster)
    _refresh_config(home)
    return dg.DagsterInstance.from_config(str(home.dagster))


def close_killed_runs(instance: dg.DagsterInstance) -> None:
    """For when no daemon is monitoring. A killed run would look active for ever and fill Dagster's queue."""
    if log := event_log(instance):
        active = [dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
        for run in instance.get_runs(dg.RunsFilter(statuses=active)):
            if not log.is_alive(run.run_id) and instance.get_run_by_id(run.run_id) == run:
                instance.report_run_failed(run, "The process ended before the run did. The next run finishes its work.")


def _refresh_config(home: Home) -> None:
    """`dagster.yaml` follows the installed version, apart from the entries that the user has added or changed."""
    config, copy = home.dagster / "dagster.yaml", home.dagster / ".installed.yaml"
    installed = files(__package__).joinpath(config.name).read_text(encoding="utf-8")
    text, earlier = (file.read_text(encoding="utf-8-sig") if file.exists() else "" for file in (config, copy))
    if text == earlier == installed:
        return
    ours = _values(installed), _values(earlier)
    try:
        values = _values(text)
    except yaml.YAMLError as error:
        raise PgentError(f"{config} is not valid YAML: {error}\nCorrect it, or delete it to get it back.") from None
    own = {
        key
        for key, value in values.items()
        if all(value != version.get(key) for version in ours) and "'pgent_assets." not in repr(value)
    }
    entries = [entry for key, entry in _entries(installed).items() if not own & {key, _RIVALS.get(key)}]
    written = _entries(text)
    entries += [written.get(key) or yaml.safe_dump({key: values[key]}) for key in values if key in own]
    for file, old, new in ((config, text, "\n".join(entries)), (copy, earlier, installed)):
        if new != old:
            with replacing(file) as draft:
                draft.write_text(new, encoding="utf-8")


def _values(text: str) -> dict[str, Any]:
    return yaml.safe_load(text) or {}


def _entries(text: str) -> dict[str, str]:
    """Each top-level entry as it is written, with the comments above it."""
    return {re.findall(r"^[^\s#][^:\n]*", entry, re.MULTILINE)[0]: entry for entry in _ENTRY.findall(f"{text}\n")}
