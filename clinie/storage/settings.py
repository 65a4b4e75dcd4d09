"""Reading and writing `clinie.toml`. Each stage declares its table as a `SettingsSection`."""

import textwrap
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, get_args

import msgspec

from clinie.common.decoding import decode_text
from clinie.common.errors import InputError
from clinie.languages import LANGUAGE_CHOICES, Language

FORMAT_VERSION = 1
_MAX_LINE_LENGTH = 5000


class SettingsSection(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of settings. Every field has a default, and a `msgspec.Meta` description that becomes its comment."""

    table: ClassVar[str]


def read_settings(path: Path) -> dict[str, Any]:
    try:
        text = decode_text(path.read_bytes(), path)
        if any(len(line) > _MAX_LINE_LENGTH for line in text.split("\n")):
            raise InputError(f"{path}: a line is over {_MAX_LINE_LENGTH:,} characters long. Split or remove it.")
        settings = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}. Correct it.") from None
    version = settings.get("format")
    if type(version) is not int or version < 1:
        raise InputError(f"{path}: the line `format = {FORMAT_VERSION}` is missing or damaged. Restore it at the top.")
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: a newer clinie wrote this project (format {version}). Upgrade clinie to open it.")
    if settings.get("language") not in get_args(Language):
        raise InputError(f"{path}: `language` must be {LANGUAGE_CHOICES}.")
    return settings


def parse_section[S: SettingsSection](section: type[S], settings: Mapping[str, Any], path: Path) -> S:
    try:
        return msgspec.convert(settings.get(section.table, {}), section)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace("Object contains unknown field", "there is no setting")
        raise InputError(f"{path}, [{section.table}]: {problem}. Correct or remove that line.") from None


def render_settings(language: Language, sections: Iterable[type[SettingsSection]]) -> str:
    lines = [
        "# A clinie project. A setting that is commented out shows its default.",
        "",
        "# The version of the project directory's layout. Leave it as it is.",
        f"format = {FORMAT_VERSION}",
        "",
        f"# The language of the charts: {LANGUAGE_CHOICES}.",
        f'language = "{language}"',
    ]
    for section in sections:
        lines += ["", f"[{section.table}]"]
        for field in msgspec.structs.fields(section):
            description = get_args(field.type)[1].description
            lines += textwrap.wrap(description, 100, initial_indent="# ", subsequent_indent="# ")
            lines += [f"#{field.name} = {msgspec.json.encode(getattr(section(), field.name)).decode()}", ""]
        lines.pop()
    return "\n".join(lines) + "\n"
