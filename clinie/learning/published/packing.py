"""Packing of thousands of small classifiers into a few concatenated arrays."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from clinie.learning.published.classifiers import ClassifierArrays
from clinie.learning.serialization import AnyArray

_SIZES_PREFIX, _ROWS_PREFIX = "sizes:", "rows:"


def pack_classifiers(classifiers: Sequence[ClassifierArrays]) -> dict[str, AnyArray]:
    """Concatenate arrays by name. Matrix rows are deduplicated, since labels share most support vectors."""
    arrays_by_name: dict[str, dict[int, AnyArray]] = defaultdict(dict)
    for classifier_index, classifier in enumerate(classifiers):
        for name, array in classifier.items():
            arrays_by_name[f"{name}:{array.shape[1]}" if array.ndim > 1 else name][classifier_index] = array
    packed = {}
    for name, arrays in arrays_by_name.items():
        packed[_SIZES_PREFIX + name] = np.array(
            [(classifier_index, len(array)) for classifier_index, array in arrays.items()]
        )
        if ":" in name:
            unique_rows: dict[bytes, int] = {}
            rows = (row.tobytes() for array in arrays.values() for row in array)
            packed[_ROWS_PREFIX + name] = np.array(
                [unique_rows.setdefault(row, len(unique_rows)) for row in rows], np.int32
            )
            packed[name] = np.frombuffer(b"".join(unique_rows), np.float32).reshape(len(unique_rows), -1)
        else:
            packed[name] = np.concatenate(list(arrays.values()))
    return packed


def unpack_classifiers(packed: Mapping[str, AnyArray], classifier_count: int) -> list[ClassifierArrays]:
    classifiers: list[ClassifierArrays] = [{} for _ in range(classifier_count)]
    for name in (name.removeprefix(_SIZES_PREFIX) for name in packed if name.startswith(_SIZES_PREFIX)):
        concatenated, start = packed[name][packed[_ROWS_PREFIX + name]] if ":" in name else packed[name], 0
        for classifier_index, size in packed[_SIZES_PREFIX + name].tolist():
            classifiers[classifier_index][name.partition(":")[0]] = concatenated[start : (start := start + size)]
    return classifiers
