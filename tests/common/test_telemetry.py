"""No dependency stores a device id or an event, in a network namespace with no route and an empty home directory."""

import shutil
import subprocess
import sys

import pytest

from clinie.common.resources import SAMPLE_DOCS_DIRECTORY

UNSHARE = [shutil.which("unshare") or "unshare", "--map-root-user", "--net"]
SCAN_DIRECTORY = SAMPLE_DOCS_DIRECTORY / "documents/P-002"


@pytest.fixture
def run_isolated(tmp_path):
    """Return a function that runs Python and lists the files left in its home and temporary directories."""
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("requires network namespaces")
    (home := tmp_path / "home").mkdir()

    def run_python(*args, **variables):
        # Nothing is inherited: ONNX Runtime disables its telemetry by itself when CI is set.
        environment = {"HOME": str(home), "TMPDIR": str(home), **variables}
        subprocess.run([*UNSHARE, sys.executable, *args], cwd=tmp_path, env=environment, check=True)
        return sorted(path.name for path in home.rglob("*") if path.is_file())

    return run_python


def test_onnxruntime_alone_writes_a_device_id(run_isolated):
    """The control: the other tests would detect telemetry."""
    assert "deviceid" in run_isolated("-c", "import onnxruntime")


@pytest.mark.parametrize("command", ["demo", "doctor"])
def test_command_line_writes_no_telemetry(run_isolated, command):
    assert run_isolated("-m", "clinie", command, ORT_DISABLE_TELEMETRY="0") == []


def test_api_writes_no_telemetry(run_isolated, study):
    shutil.copytree(SCAN_DIRECTORY, study.root / "documents/P-002")
    script = "from clinie.api import Study; study = Study('study'); study.run(); assert study.query('sedation')"
    assert run_isolated("-c", script) == []


def test_worker_writes_no_telemetry_without_inherited_variables(run_isolated):
    """A Dask worker on another machine inherits nothing from the command."""
    script = """
import os
from clinie.common.executors import open_executor
del os.environ["ORT_DISABLE_TELEMETRY"], os.environ["HF_HUB_DISABLE_TELEMETRY"]
with open_executor(1) as executor:
    code = "import onnxruntime, huggingface_hub.constants as c; assert c.HF_HUB_DISABLE_TELEMETRY"
    executor.submit(exec, code).result()
"""
    assert run_isolated("-c", script) == []
