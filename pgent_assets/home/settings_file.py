"""`pgent.toml`: reading it, changing it by key, and saving it with its comments."""

import difflib
import inspect
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

import tomlkit
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from tomlkit.items import Table

from pgent_assets.home.migrations import settings as migrations
from pgent_assets.home.paths import Home
from pgent_lib.core.drafts import replacing
from pgent_lib.core.errors import PgentError
from pgent_lib.settings import Settings


def fields(section: BaseModel, prefix: str = "") -> Iterator[tuple[str, Any, FieldInfo]]:
    """The dotted key, value and declaration of every setting."""
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, BaseModel):
            yield from fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value, field


def load(home: Home) -> Settings:
    values = stated(home)
    if values.get(migrations.VERSION_KEY) != migrations.FORMAT_VERSION:
        values = _document(home).unwrap()
    del values[migrations.VERSION_KEY]
    return _validate(values, f"in {home.settings}")


def changed(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """Return the settings with these dotted keys changed. An empty value restores the default."""
    values = settings.model_dump()
    known = [key for key, _, _ in fields(settings)]
    for key, value in changes.items():
        if key not in known:
            raise PgentError(_unknown(key, "on the command line"))
        _put(values, key, None if value == "" else value)
    return _validate(values, "on the command line")


def save(home: Home, settings: Settings) -> None:
    """Write the settings. Only changed values are rewritten, so the user's own comments stay."""
    saved = load(home)
    if settings == saved and stated(home).get(migrations.VERSION_KEY) == migrations.FORMAT_VERSION:
        return
    document = _document(home)
    for (key, value, _), (_, old, _) in zip(fields(settings), fields(saved), strict=True):
        if value != old:
            _put(document, key, value)
    with replacing(home.settings) as draft:
        draft.write_text(tomlkit.dumps(document), encoding="utf-8")


def stated(home: Home) -> dict[str, Any]:
    """What the file itself says, in whichever format it has. tomllib is ten times as quick as tomlkit."""
    try:
        return tomllib.loads(home.settings.read_text(encoding="utf-8-sig")) if home.settings.exists() else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise PgentError(f"{home.settings} is not valid UTF-8 TOML: {error}. Correct it and try again.") from None


def _document(home: Home) -> tomlkit.TOMLDocument:
    """The file in today's format. One that is lost or emptied holds the defaults."""
    document = tomlkit.parse(home.settings.read_text(encoding="utf-8-sig") if home.settings.exists() else "")
    if document:
        return migrations.upgraded(document, home.settings)
    document.add(tomlkit.comment("P-GENT settings."))
    document.add(migrations.VERSION_KEY, migrations.FORMAT_VERSION)
    for name, section in Settings():
        document.add(name, _commented(section))
    return document


def _commented(section: BaseModel) -> Table:
    table = tomlkit.table().add(tomlkit.comment(inspect.cleandoc(section.__doc__ or "").partition("\n")[0]))
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, BaseModel):
            table.add(name, _commented(value))
        elif value is None:
            table.add(tomlkit.comment(f"{name}: {field.description}"))
        else:
            table.add(name, tomlkit.item(value).comment(field.description or ""))
    return table


def _put(values: Any, key: str, value: Any) -> None:
    *sections, name = key.split(".")
    for section in sections:
        values = values.setdefault(section, {})
    if value is None:
        values.pop(name, None)
    else:
        values[name] = value


def _validate(values: dict[str, Any], where: str) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[-1]
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        raise PgentError(_unknown(key, where))
    key = next((known for known, _, _ in fields(Settings()) if f"{key}.".startswith(f"{known}.")), key)
    reason = fault["msg"].removeprefix("Value error, ")
    raise PgentError(f"Bad value {fault['input']!r} for the setting {key} {where}: {reason}.")


def _unknown(key: str, where: str) -> str:
    close = difflib.get_close_matches(key, [known for known, _, _ in fields(Settings())], n=1)
    return f"Unknown setting {key} {where}. " + (f"Did you mean {close[0]}?" if close else "pgent.toml lists them all.")
