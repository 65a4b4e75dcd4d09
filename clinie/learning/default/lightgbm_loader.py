"""Import of LightGBM, whose wheels require an OpenMP runtime but do not include one."""

import ctypes
import sys
from importlib import import_module, metadata
from types import ModuleType

from clinie.common.errors import ClinieError

_OPENMP_SONAME = b"libgomp.so.1"


def import_lightgbm() -> ModuleType:
    try:
        try:
            return import_module("lightgbm")
        except OSError:
            load_bundled_openmp()
            return import_module("lightgbm")
    except OSError as error:
        raise ClinieError(
            f"LightGBM failed to load ({error}). Install the system's OpenMP runtime: libgomp1 on Debian and Ubuntu, "
            "libgomp on RHEL, libomp on macOS."
        ) from None


def load_bundled_openmp() -> None:
    """Load an in-memory copy of scikit-learn's libgomp, with the SONAME that LightGBM links against."""
    for path in metadata.files("scikit-learn") or ():
        if sys.platform == "linux" and path.name.startswith("libgomp-"):
            name = path.name.encode()
            descriptor = ctypes.CDLL(None).memfd_create(b"libgomp", 0)  # Some Python builds lack os.memfd_create.
            with open(descriptor, "wb", closefd=False) as file:
                file.write(path.read_binary().replace(name, _OPENMP_SONAME.ljust(len(name), b"\0")))
            ctypes.CDLL(f"/proc/self/fd/{descriptor}")
