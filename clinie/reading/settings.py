"""The `[reading]` table of clinie.toml."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from clinie.storage.settings import SettingsSection
from clinie.text.dates import DateOrder

BUILTIN_ENGINES = "tesseract", "libtesseract", "system", "rapidocr"


class ReadingSettings(SettingsSection, frozen=True):
    table: ClassVar[str] = "reading"

    record_patterns: Annotated[
        tuple[str, ...],
        Meta(
            description="Regular expressions that find the record id in a file's path, tried in order. The first "
            "group is the id: ['(P-\\d+)_'] puts P-004_consult.pdf in P-004. Without a match, a record is a "
            "first-level directory or a loose file."
        ),
    ] = ()
    date_order: Annotated[
        Literal["auto", "dmy", "mdy", "ymd"],
        Meta(
            description='How to read 03/04/2024: "dmy" or "mdy" ("ymd" for 24/04/03). With "auto", the other dates '
            "of the same table or page must settle it."
        ),
    ] = "auto"
    text_encoding: Annotated[
        str, Meta(description='The encoding of text files. Older Windows programs write "cp1252".')
    ] = "utf-8"
    engine: Annotated[
        str,
        Meta(
            description='"tesseract" is Tesseract\'s network inside clinie, and the fastest. "libtesseract" is the '
            'whole library, "system" is this machine\'s own Tesseract and Poppler, and "rapidocr" is the second '
            "reader. A plug-in can add more."
        ),
    ] = "tesseract"
    second_reader: Annotated[bool, Meta(description="Whether RapidOCR reads again what the engine read poorly.")] = True
    languages: Annotated[
        tuple[str, ...],
        Meta(description='Installed Tesseract languages to use instead of the project\'s, such as ["eng", "fra"].'),
    ] = ()
    page_seconds: Annotated[float, Meta(gt=0, le=86400, description="A page that takes longer counts as failed.")] = 120

    @property
    def explicit_date_order(self) -> DateOrder | None:
        return None if self.date_order == "auto" else self.date_order
