"""Loading of OCR engine, de-identifier and model plug-ins from entry points."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from clinie.common.errors import ClinieError, InputError
from clinie.common.messages import format_suggestion

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

PluginKind = Literal["OCR engine", "de-identifier", "model"]
_ENTRY_POINT_GROUPS: dict[PluginKind, str] = {
    "OCR engine": "clinie.ocr_engines",
    "de-identifier": "clinie.deidentifiers",
    "model": "clinie.models",
}


@cache
def _get_entry_points(kind: PluginKind) -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points  # Slow to import, and most commands need no plug-in.

    return {entry_point.name: entry_point for entry_point in entry_points(group=_ENTRY_POINT_GROUPS[kind])}


def _find_entry_point(kind: PluginKind, name: str, builtin_names: Iterable[str]) -> EntryPoint:
    if name not in _get_entry_points(kind):
        names = [*builtin_names, *sorted(_get_entry_points(kind))]
        hint = f"Choose from {', '.join(names)}, or install" if names else "Install"
        raise InputError(
            f'There is no {kind} "{name}".{format_suggestion(name, names)} {hint} the package that has it.'
        )
    return _get_entry_points(kind)[name]


def load_plugin(kind: PluginKind, name: str, builtin_names: Iterable[str] = ()) -> Any:
    entry_point = _find_entry_point(kind, name, builtin_names)
    try:
        return entry_point.load()
    except (ImportError, AttributeError) as error:
        raise ClinieError(f'The {kind} "{name}" cannot be loaded: {error}. Install its package again.') from None


def get_plugin_version(kind: PluginKind, name: str) -> str:
    """Return the version of the plug-in's distribution, so that an upgrade can invalidate its results."""
    distribution = _find_entry_point(kind, name, ()).dist
    return distribution.version if distribution else ""
