import os
import signal
from importlib.util import find_spec

import pytest
from hypothesis import settings
from studies import Study, run_clinie

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-optional-skips", action="store_true", help="Skip no test for a missing module or model.")


def pytest_configure(config):
    # Most tests run clinie in a subprocess, where a deprecation warning must be an error too.
    os.environ["PYTHONWARNINGS"] = ",".join(config.getini("filterwarnings"))
    # A shell starts background jobs with SIGINT ignored, and the Ctrl-C tests' subprocesses would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    missing = [module for marker in item.iter_markers("requires") for module in marker.args if not find_spec(module)]
    if missing and not item.config.getoption("--no-optional-skips"):
        pytest.skip(f"requires {', '.join(missing)}, which environment.yml installs")


@pytest.fixture
def study(tmp_path):
    """An empty English project."""
    return Study.create(tmp_path / "study")


@pytest.fixture
def dutch_study(tmp_path):
    return Study.create(tmp_path / "onderzoek", "nl")


@pytest.fixture(scope="session")
def fetch_model(pytestconfig, tmp_path_factory):
    """Return a function that runs `clinie models fetch` with its arguments and returns the model's directory."""

    def fetch_to_directory(*args):
        directory = tmp_path_factory.mktemp("model")
        completed = run_clinie("models", "fetch", *args, "--to", directory, cwd=directory, status=None)
        if "could not be fetched" in completed.stderr and not pytestconfig.getoption("--no-optional-skips"):
            pytest.skip("Hugging Face cannot be reached")
        assert completed.returncode == 0, completed.stderr
        return directory

    return fetch_to_directory
