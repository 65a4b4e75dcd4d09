"""Reading project files that may be missing or corrupt."""

from pathlib import Path

import msgspec

from clinie.common.decoding import open_text
from clinie.common.errors import InputError


def read_json[T](path: Path, value_type: type[T], command: str) -> T:
    """Decode `path` as `value_type`; an empty instance if the file is missing. `command` is what writes the file."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=value_type)
    except FileNotFoundError:
        return value_type()
    except msgspec.DecodeError, UnicodeDecodeError:
        raise InputError(f"{path} is damaged. Delete it and run `clinie {command}` again.") from None


def read_text(path: Path) -> str:
    """Return the text of a user-editable file; empty if it is missing."""
    try:
        with open_text(path) as file:
            return file.read()
    except FileNotFoundError:
        return ""
