"""Record-level labels, stored by study code in `labels/labels.json`."""

import msgspec

from clinie.storage.atomic import write_atomically
from clinie.storage.file_io import read_json
from clinie.storage.project import Project


class LabelVariant(msgspec.Struct):
    """A label exactly as written in a sheet. Variants are merged at load time, so a merge can be undone."""

    category: str
    label: str
    positives: list[str]
    unknown: list[str] = []
    """The sheet's records that have no value for this label."""


class StoredLabelSheet(msgspec.Struct, rename={"variants": "spellings"}):
    """One imported sheet. A record is negative for each of the sheet's labels that does not list it."""

    records: list[str]
    variants: list[LabelVariant]
    is_complete: bool = False
    """True if the sheet lists all findings, False if it answers a fixed set of questions."""
    source: str = ""
    """An opaque identifier derived from the file name."""


class StoredLabels(msgspec.Struct, rename={"merge_exclusions": "kept_apart"}):
    sheets: list[StoredLabelSheet] = []
    """Oldest first. For the same record and label, a later sheet overrides an earlier one."""
    merge_exclusions: list[str] = []
    """Variants that the user has excluded from merging into another label."""


class LabelStore:
    def __init__(self, project: Project) -> None:
        self._path = project.labels_directory / "labels.json"

    def read(self) -> StoredLabels:
        return read_json(self._path, StoredLabels, "labels import")

    def write(self, labels: StoredLabels) -> None:
        write_atomically(self._path, msgspec.json.encode(labels))

    def get_label_names(self) -> set[str]:
        """Return every variant of every label name."""
        return {variant.label for sheet in self.read().sheets for variant in sheet.variants}
