"""The cleaning fingerprint covers everything that decides masking."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import clinie
from clinie.cleaning.fingerprint import list_fingerprinted_files
from clinie.common.resources import LEXICON_DIRECTORY

PACKAGE_DIRECTORY = Path(clinie.__file__).parent
TRACING_SCRIPT = """
import json, sys
paths = []
sys.addaudithook(lambda event, args: event == "open" and paths.append(str(args[0])))
from cleaning_helpers import clean_text
clean_text("Dr. Abara of Leeds saw the patieut on 3 May 2020, tel. 020-555 0123.", sys.argv[1])
paths += [module.__file__ for name, module in sys.modules.items() if name.startswith("clinie.")]
print(json.dumps(paths))
"""


@pytest.mark.parametrize("language", ["en", "nl"])
def test_fingerprint_covers_every_module_and_lexicon_that_cleaning_loads(language):
    command = [sys.executable, "-c", TRACING_SCRIPT, language]
    output = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, check=True).stdout
    loaded_paths = {
        path
        for path in map(Path, json.loads(output))
        if {PACKAGE_DIRECTORY, LEXICON_DIRECTORY} & set(path.parents) and path.suffix != ".pyc" and path.is_file()
    }
    assert {path.suffix for path in loaded_paths} >= {".py", ".tsv", ".txt"}
    assert loaded_paths - {PACKAGE_DIRECTORY / "__init__.py"} <= set(list_fingerprinted_files(language))


def test_changed_module_or_new_model_file_makes_records_stale(study, tmp_path, monkeypatch):
    installation = tmp_path / "installation"
    shutil.copytree(PACKAGE_DIRECTORY, installation / "clinie")
    shutil.copytree(LEXICON_DIRECTORY, installation / "lexicons")
    monkeypatch.setenv("PYTHONPATH", str(installation), prepend=os.pathsep)
    study.load({"A": "Has a tremor."})
    assert "nothing new to clean" in study.run("clean").stderr
    for changed_path in "clinie/text/tokenizer.py", "lexicons/en/identifiers/tagger.onnx":
        with (installation / changed_path).open("a") as file:
            file.write("# changed\n")
        assert "Cleaned 1 record" in study.run("clean").stderr, changed_path
