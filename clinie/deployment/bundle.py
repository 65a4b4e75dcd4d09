"""Build a directory from which clinie installs on an offline machine."""

import base64
import email
import hashlib
import json
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import Distribution, distribution
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from clinie import __version__
from clinie.common.errors import ClinieError, InputError
from clinie.common.extras import EXTRAS
from clinie.common.messages import format_suggestion
from clinie.deployment.model_download import fetch_encoder, fetch_transformer
from clinie.deployment.offline_install import compute_checksum
from clinie.languages import PROFILES, Language

_TAGGER_RESOURCE = "taggers/averaged_perceptron_tagger_eng"
_INSTALLER_METADATA_FILES = {"INSTALLER", "REQUESTED", "RECORD", "direct_url.json", "uv_cache.json"}


def build_bundle(
    directory: Path, extras: Sequence[str], languages: Sequence[Language], transformers: Sequence[str]
) -> None:
    """Build a bundle for this platform and Python version. `directory` is created atomically."""
    for extra in set(extras) - set(EXTRAS):
        raise InputError(
            f'There is no extra "{extra}".{format_suggestion(extra, EXTRAS)} Choose from {", ".join(EXTRAS)}.'
        )
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory} exists and is not an empty directory. Choose a new directory.")
    extras = sorted({*extras, *["transformers"] * bool(transformers)})
    temporary_path = directory.resolve().with_name(f".{directory.resolve().name}.unfinished")
    shutil.rmtree(temporary_path, ignore_errors=True)
    try:
        (wheel_directory := temporary_path / "wheels").mkdir(parents=True)
        extras_specifier = f"[{','.join(extras)}]" if extras else ""
        requirements = [f"{_build_clinie_wheel(wheel_directory)}{extras_specifier}"]
        if uses_word2vec(extras) and find_spec("gensim"):  # No index has a wheel of it for this Python.
            requirements.append(str(_repack_as_wheel(distribution("gensim"), wheel_directory)))
        _run_pip("wheel", "--wheel-dir", str(wheel_directory), *requirements)
        for language in languages if "encoder" in extras else ():
            fetch_encoder(PROFILES[language].sentence_encoder, temporary_path / "models" / f"encoder-{language}")
        for name in transformers:
            fetch_transformer(name, temporary_path / "models" / name.rpartition("/")[2])
        if "published" in extras and (tagger := find_tagger()):
            shutil.copytree(tagger, temporary_path / "nltk_data" / _TAGGER_RESOURCE)
        shutil.copyfile(Path(__file__).with_name("offline_install.py"), temporary_path / "install.py")
        metadata = {
            "requirement": f"clinie{extras_specifier}=={__version__}",
            "python": sys.version_info[:2],
            "system": sys.platform,
        }
        (temporary_path / "bundle.json").write_text(json.dumps(metadata), "utf-8")
        files = sorted(filter(Path.is_file, temporary_path.rglob("*")))
        checksums = "".join(
            f"{compute_checksum(path)}  {path.relative_to(temporary_path).as_posix()}\n" for path in files
        )
        (temporary_path / "SHA256SUMS").write_bytes(checksums.encode())
        if directory.exists():
            directory.rmdir()
        temporary_path.rename(directory)
    finally:
        shutil.rmtree(temporary_path, ignore_errors=True)


def uses_word2vec(extras: Sequence[str]) -> bool:
    return not {"published", "networks"}.isdisjoint(extras)


def find_tagger() -> Path | None:
    """Return the path of NLTK's tagger data, or None if it is not installed."""
    with suppress(ImportError, LookupError):
        import nltk

        return Path(str(nltk.data.find(f"{_TAGGER_RESOURCE}/")))
    return None


def _run_pip(*args: str) -> None:
    if subprocess.run([sys.executable, "-m", "pip", *args, "--quiet"], stdout=sys.stderr).returncode:
        raise ClinieError("pip could not collect the packages; see its message above. Check network access.")


def _build_clinie_wheel(wheel_directory: Path) -> Path:
    """Repackage the installed clinie as a wheel. Installing by name could fetch an unrelated package from an index."""
    installed = distribution("clinie")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if origin.get("dir_info", {}).get("editable"):
        _run_pip("wheel", "--no-deps", "--wheel-dir", str(wheel_directory), url2pathname(urlsplit(origin["url"]).path))
        return next(wheel_directory.glob("clinie-*.whl"))
    return _repack_as_wheel(installed, wheel_directory)


def _repack_as_wheel(installed: Distribution, output_directory: Path) -> Path:
    """Write the files of the `installed` distribution as a wheel in `output_directory`, and return its path."""
    prefix = f"{installed.name}-{installed.version}"
    tag = email.message_from_string(installed.read_text("WHEEL") or "")["Tag"]
    path, record_name = output_directory / f"{prefix}-{tag}.whl", f"{prefix}.dist-info/RECORD"
    record_lines = [f"{record_name},,\n"]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for file in installed.files or ():
            if file.hash and file.parts[0].startswith(installed.name) and file.name not in _INSTALLER_METADATA_FILES:
                # conda patches binaries after RECORD is written, so its hashes and sizes cannot be copied.
                content = file.read_binary()
                digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
                wheel.writestr(file.as_posix(), content)
                record_lines.append(f"{file.as_posix()},sha256={digest},{len(content)}\n")
        wheel.writestr(record_name, "".join(record_lines))
    return path
