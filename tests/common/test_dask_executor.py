"""A real Dask scheduler and two worker processes, over TLS on loopback."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing
from contextvars import copy_context

import pytest
from studies import Study
from synthetic_notes import build_label_rows, generate_notes

from clinie.common.executors import scheduler_address
from clinie.common.resources import SAMPLE_DOCS_DIRECTORY
from clinie.learning.training import train_labels
from clinie.storage.project import Project

pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl for a certificate")


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    key, certificate, cluster_directory = tmp_path / "key.pem", tmp_path / "certificate.pem", tmp_path / "cluster"
    openssl_command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-days", "1"]
    subprocess.run([*openssl_command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TLS__CA_FILE", str(certificate))
    for role in "SCHEDULER", "WORKER", "CLIENT":
        monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{role}__KEY", str(key))
        monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{role}__CERT", str(certificate))
    cluster_directory.mkdir()
    common_args = [
        "--host",
        "127.0.0.1",
        "--protocol",
        "tls",
        "--scheduler-file",
        cluster_directory / "scheduler.json",
        "--no-dashboard",
    ]
    common_args += ["--dashboard-address", "127.0.0.1:0"]

    def start_process(*args):
        with (cluster_directory / "log.txt").open("a") as log:
            command = [sys.executable, "-m", "dask", *args, *common_args]
            return subprocess.Popen(
                command,
                cwd=cluster_directory,
                env=os.environ | {"TMPDIR": str(cluster_directory)},
                stdout=log,
                stderr=log,
            )

    processes = [
        start_process("scheduler", "--port", "0"),
        *(start_process("worker", "--nthreads", "1", "--no-nanny") for _ in "12"),
    ]
    try:
        wait_until(lambda: (cluster_directory / "log.txt").read_text().count("Registered to") == 2)
        yield (
            json.loads((cluster_directory / "scheduler.json").read_text())["address"],
            processes[1:],
            cluster_directory,
        )
    finally:
        for process in processes:
            process.kill()
            process.wait()


def wait_until(predicate):
    deadline = time.monotonic() + 120
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_cluster_gives_same_pages_after_worker_loss(cluster, tmp_path):
    address, workers, cluster_directory = cluster
    local, remote = (Study.create(tmp_path / name) for name in ("local", "remote"))
    filler = "Patient: Quorvath Zimbleton. He walks the dog every evening, and denies tremor.\n" * 5000
    for study in local, remote:
        for record in "P-001", "P-002", "P-005":
            shutil.copytree(SAMPLE_DOCS_DIRECTORY / "documents" / record, study.root / "documents" / record)
        for name in "long-1", "long-2":
            (study.root / "documents" / f"{name}.txt").write_text(filler + name)
    local.run("run")
    command = [sys.executable, "-m", "clinie", "run", "--scheduler", address]
    with subprocess.Popen(command, cwd=remote.root, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: "Starting Worker plugin clinie" in (cluster_directory / "log.txt").read_text())
        time.sleep(1)
        assert process.poll() is None
        workers[0].kill()
        assert process.wait() == 0, process.stderr.read()
    assert remote.rows("show") == local.rows("show")
    cluster_bytes = b"".join(path.read_bytes() for path in cluster_directory.rglob("*") if path.is_file())
    assert cluster_bytes.count(b"Starting Worker plugin clinie") >= 3
    assert [identifier for identifier in (b"Zimbleton", b"P-001", b"risperidone") if identifier in cluster_bytes] == []


def test_cluster_trains_same_model(cluster, tmp_path, monkeypatch):
    address, _, cluster_directory = cluster
    notes, targets = generate_notes(60)
    study = Study.create(tmp_path / "study").load(notes)
    study.run("labels", "import", study.write_table("labels.csv", build_label_rows(targets, notes)))
    study.run("train")
    local = (study.root / "models/index.json").read_bytes()
    shutil.rmtree(study.root / "models")
    monkeypatch.setattr("clinie.learning.corpus._MAX_PARTITION_COST", 3e5)
    monkeypatch.setattr("clinie.learning.default.method._MIN_PARALLEL_PAIRS", 1)
    dask.config.refresh()  # dask read the environment at import time.
    with closing(Project(study.root)) as project:
        copy_context().run(lambda: (scheduler_address.set(address), train_labels(project)))
    assert (study.root / "models/index.json").read_bytes() == local
    assert (cluster_directory / "log.txt").read_text().count("Starting Worker plugin clinie") == 4


def test_worker_version_mismatch_is_reported_and_plugin_removed(cluster, monkeypatch):
    from distributed import Client, Security

    from clinie.common.dask_executor import open_dask_executor
    from clinie.common.errors import ClinieError

    address = cluster[0]
    monkeypatch.setattr("clinie.common.dask_executor.__version__", "0.0")
    dask.config.refresh()
    with pytest.raises(ClinieError, match="Every worker needs clinie"), open_dask_executor(address, None):
        pass
    with Client(address, security=Security(require_encryption=True), set_as_default=False) as client:
        plugin_names = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))
    assert [name for name in plugin_names if name.startswith("clinie")] == []


def test_non_loopback_address_requires_tls():
    from clinie.common.dask_executor import validate_address
    from clinie.common.errors import InputError

    for address in "tcp://cluster.invalid:8786", "cluster.invalid:8786", "tcp://192.0.2.1:8786", "ws://localhost:1":
        with pytest.raises(InputError, match="tls://"):
            validate_address(address)
    for address in "tls://cluster.invalid:8786", "tcp://127.0.0.1:8786", "localhost:8786", "tcp://[::1]:8786":
        validate_address(address)
