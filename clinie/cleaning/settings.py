"""The `[cleaning]` table of `clinie.toml`."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from clinie.storage.settings import SettingsSection


class CleaningSettings(SettingsSection, frozen=True):
    table: ClassVar[str] = "cleaning"

    spelling: Annotated[
        Literal["weighted", "most-frequent", "off"],
        Meta(
            description='How misspelled words are corrected. "weighted" weighs scanner confusions and context, and '
            'leaves a word when two readings are close. "most-frequent" is the published rule: the commonest word '
            'within two edits. Identifiers are masked in the same way under all three, "off" included.'
        ),
    ] = "weighted"
    deidentifiers: Annotated[
        tuple[str, ...], Meta(description="Plug-ins whose finds are masked too, beside all that clinie finds.")
    ] = ()
