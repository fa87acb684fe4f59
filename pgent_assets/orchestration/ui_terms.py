"""Reword a message that was written for the command line, for someone who has the UI's jobs and configuration."""

import re
from collections.abc import Collection

JOB_OF_COMMAND = {
    "run": "catch_up",
    "ingest": "ingest",
    "places add": "add_places",
    "counts": "count_by_area",
    "evaluate": "evaluate",
    "release posts": "release_posts_spends_budget",
    "release counts": "release_counts_spends_budget",
    "heatmap release": "release_maps_spends_budget",
    "heatmap crowd": "release_maps_spends_budget",
}
_FIELDS = {"from": "first_day", "to": "last_day", "yes": "ignore_mistakes", "set": "settings"}
_SETTINGS = {"city": "city.name", "bbox": "city.bbox", "timezone": "city.timezone", "region": "mentions.region"}
_COMMAND_OR_FLAG = re.compile(r"`pgent ([^`]*)`|(?<![^\s(])--(set (?=\w+\.\w+=)|[a-z]+(?:-[a-z]+)*)")
_COMMAND = re.compile(rf"({'|'.join(JOB_OF_COMMAND)}|places fetch)(?: FILE\S*)?( .*)?")


def in_ui_terms(message: str, fields: Collection[str] = ()) -> str:
    """Turn flags into fields and settings, and commands into jobs. `fields` are those of the step's configuration."""

    def reworded(match: re.Match) -> str:
        if match[1]:
            return _job(match[1]) or match[0]
        flag = match[2].replace("-", "_")
        if flag in _SETTINGS and flag not in fields:
            return f"the setting {_SETTINGS[flag]}"
        return {"set ": "the setting ", "home": "home"}.get(flag, f"`{_FIELDS.get(flag, flag)}`")

    return _COMMAND_OR_FLAG.sub(reworded, message)


def _job(command: str) -> str | None:
    """The job that does the same as a command, if there is one."""
    if not (match := _COMMAND.fullmatch(command)):
        return None
    options = ["`fetch`"] * (match[1] == "places fetch") + [in_ui_terms(match[2] or "").strip()] * bool(match[2])
    job = JOB_OF_COMMAND.get(match[1], JOB_OF_COMMAND["places add"])
    return f"the job {job}" + f" and {' and '.join(options)}" * bool(options)
