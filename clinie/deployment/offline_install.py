"""Install clinie offline from the directory that contains this file.

usage: python install.py [DIR]      DIR is the new environment; the default is clinie-env
"""

import hashlib
import json
import shutil
import subprocess
import sys
import venv
from pathlib import Path


def main() -> None:
    bundle, target = Path(__file__).resolve().parent, Path(sys.argv[1] if sys.argv[1:] else "clinie-env").resolve()
    metadata = json.loads((bundle / "bundle.json").read_text("utf-8"))
    if [sys.platform, list(sys.version_info[:2])] != [metadata["system"], metadata["python"]]:
        sys.exit(
            "This bundle is for Python {}.{} on {}. Use that Python.".format(*metadata["python"], metadata["system"])
        )
    checksums = dict(line.split("  ", 1)[::-1] for line in (bundle / "SHA256SUMS").read_text("utf-8").splitlines())
    for name, checksum in checksums.items():
        if not (bundle / name).is_file() or compute_checksum(bundle / name) != checksum:
            sys.exit(f"{bundle / name} is missing or damaged. Copy the bundle again. Nothing was installed.")
    venv.create(target, with_pip=True)
    scripts_directory = target / ("Scripts" if sys.platform == "win32" else "bin")
    wheels = [str(bundle / name) for name in checksums if name.endswith(".whl")]
    pip = [str(scripts_directory / "python"), "-m", "pip", "--isolated", "--disable-pip-version-check"]
    if subprocess.run([*pip, "install", "--quiet", "--no-index", "--no-deps", *wheels]).returncode:
        sys.exit("pip could not install the bundle; see its message above.")
    if (bundle / "nltk_data").is_dir():  # NLTK looks for it in the environment.
        shutil.copytree(bundle / "nltk_data", target / "nltk_data", dirs_exist_ok=True)
    print(f"Installed {metadata['requirement']}. Try: {scripts_directory / 'clinie'} demo")


def compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


if __name__ == "__main__":
    main()
