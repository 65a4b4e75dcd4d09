"""Optional dependencies (package extras)."""

from collections.abc import Iterator
from contextlib import contextmanager

from clinie.common.errors import InputError

EXTRAS = {
    "dask": ("distributed",),
    "encoder": ("huggingface_hub", "tokenizers"),
    "published": ("imblearn", "nltk"),
    "networks": ("torch",),
    "transformers": ("safetensors", "torch", "transformers"),
}
"""The modules that each extra installs."""

GENSIM_INSTALL_HINT = (
    "pip cannot install it on Python 3.14. In a clone of clinie, run `micromamba env create -f environment.yml`."
)


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Convert a `ModuleNotFoundError` in the block into an `InputError` that names `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        missing_module = (error.name or "").partition(".")[0]
        raise InputError(f"This needs {missing_module}. Install clinie's `{extra}` extra first.") from None
