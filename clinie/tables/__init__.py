"""Table parsing, shared by notes, labels, outcomes, rosters, manifests and aliases."""

from clinie.tables.parser import DATE_NAMES, RECORD_ID_NAMES, TEXT_NAMES, InputTable, TableRow, open_table

__all__ = ["DATE_NAMES", "RECORD_ID_NAMES", "TEXT_NAMES", "InputTable", "TableRow", "open_table"]
