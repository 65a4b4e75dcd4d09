"""Installation checks (`clinie doctor`)."""

import platform
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib.util import find_spec
from typing import get_args

from clinie import __version__
from clinie.common.executors import count_available_cores, open_executor
from clinie.common.extras import EXTRAS, GENSIM_INSTALL_HINT
from clinie.languages import Language
from clinie.learning.default.lightgbm_loader import import_lightgbm
from clinie.reading.engine_checks import OcrEngineCheck, check_engines

_MIN_SQLITE_VERSION = (3, 35)


def check_installation() -> Iterator[OcrEngineCheck]:
    yield OcrEngineCheck(
        "clinie", True, True, f"{__version__} on Python {platform.python_version()}, {platform.system()}"
    )
    yield _run_check("SQLite", _check_sqlite)
    yield _run_check("workers", _check_workers)
    yield _run_check("lexicons", _check_lexicons)
    yield _run_check("scikit-learn", _check_scikit_learn)
    yield _run_check("LightGBM", lambda: str(import_lightgbm().__version__))
    yield from check_engines()
    for extra, modules in EXTRAS.items():
        missing = [module for module in modules if not find_spec(module)]
        yield OcrEngineCheck(f"extra: {extra}", not missing, False, f"lacks {', '.join(missing)}" if missing else "")
    yield _run_check("word2vec", _check_gensim)._replace(is_required=False)


def _run_check(name: str, check: Callable[[], str]) -> OcrEngineCheck:
    try:
        return OcrEngineCheck(name, True, True, check())
    except Exception as error:
        return OcrEngineCheck(name, False, True, str(error))


def _check_sqlite() -> str:
    if sqlite3.sqlite_version_info < _MIN_SQLITE_VERSION:
        raise RuntimeError(f"{sqlite3.sqlite_version} is too old. Use a Python built with 3.35 or later.")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE VIRTUAL TABLE sentences USING fts5(text)")
    return f"{sqlite3.sqlite_version}, with full-text search"


def _check_workers() -> str:
    with open_executor(1, timeout=60) as executor:
        executor.submit(abs, 0).result()
    return f"up to {count_available_cores()} at once"


def _check_lexicons() -> str:
    from clinie.annotators.cues import load_cues
    from clinie.cleaning.dictionary import load_dictionary

    for language in get_args(Language):
        load_cues(language)
        if "patient" not in load_dictionary(language):
            raise RuntimeError(f"The word lists for {language} are damaged. Install clinie again.")
    return ", ".join(get_args(Language))


def _check_scikit_learn() -> str:
    import sklearn.tree

    return str(sklearn.__version__)


def _check_gensim() -> str:
    if not find_spec("gensim"):
        raise RuntimeError(f"lacks gensim. {GENSIM_INSTALL_HINT}")
    import gensim

    return f"gensim {gensim.__version__}"
