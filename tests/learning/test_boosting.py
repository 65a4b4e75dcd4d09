import subprocess
import sys
from importlib import metadata
from unittest.mock import Mock

import numpy as np
import pytest

from clinie.common.errors import ClinieError
from clinie.deployment.doctor import check_installation
from clinie.learning.default import lightgbm_loader
from clinie.learning.default.boosting import FIRST_STAGE_PARAMETERS, BoostingTask, fit_boosted_trees, predict_correction

FEATURES = np.random.default_rng(0).normal(size=(600, 8)).round(1).astype(np.float32)
TARGETS = FEATURES[:, 0] * FEATURES[:, 1] > FEATURES[:, 2]
TASK = BoostingTask(FEATURES, np.zeros(len(TARGETS)), TARGETS, 0, FIRST_STAGE_PARAMETERS)
TRAIN_WITH_BUNDLED_OPENMP = """
from clinie.learning.default.lightgbm_loader import import_lightgbm, load_bundled_openmp
import numpy as np
load_bundled_openmp()
lightgbm = import_lightgbm()
lightgbm.train({"verbosity": -1}, lightgbm.Dataset(np.arange(99.0)[:, None], np.arange(99)), 2)
print(open("/proc/self/maps").read())
"""


def test_converted_trees_reproduce_lightgbm_scores(monkeypatch):
    lightgbm, boosters = lightgbm_loader.import_lightgbm(), []
    train = lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda *args: boosters.append(train(*args)) or boosters[0])
    trees, unseen_features = fit_boosted_trees(TASK), FEATURES[:, ::-1].copy()
    expected_scores = boosters[0].predict(unseen_features, raw_score=True)
    assert expected_scores.std() > 1
    assert predict_correction(trees, unseen_features) == pytest.approx(expected_scores, abs=0.005)


def test_fit_is_deterministic_silent_and_writes_no_file(capfd, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert fit_boosted_trees(TASK) == fit_boosted_trees(TASK) != fit_boosted_trees(TASK._replace(seed=1))
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_accurate_initial_log_odds_are_barely_corrected():
    trees = fit_boosted_trees(TASK._replace(initial_log_odds=np.where(TARGETS, 9.0, -9.0)))
    assert np.abs(predict_correction(trees, FEATURES)).max() < 0.5


def test_targets_of_one_class_are_learned():
    task = TASK._replace(targets=np.ones(len(TARGETS), bool), initial_log_odds=FEATURES[:, 0].astype(float))
    assert predict_correction(fit_boosted_trees(task), FEATURES).min() > 0


def test_constant_features_give_no_correction():
    task = TASK._replace(features=np.zeros_like(FEATURES))
    assert not predict_correction(fit_boosted_trees(task), FEATURES).any()


@pytest.mark.skipif(
    not any(path.name.startswith("libgomp-") for path in metadata.files("scikit-learn") or ()),
    reason="requires scikit-learn's Linux wheel",
)
def test_lightgbm_trains_without_system_openmp():
    memory_map = subprocess.check_output([sys.executable, "-c", TRAIN_WITH_BUNDLED_OPENMP], text=True)
    assert "lib_lightgbm.so" in memory_map
    assert "/libgomp.so" not in memory_map


def test_load_failure_names_system_package(monkeypatch):
    monkeypatch.setattr(lightgbm_loader, "import_module", Mock(side_effect=OSError("libgomp.so.1: not found")))
    monkeypatch.setattr(lightgbm_loader, "load_bundled_openmp", load_bundled_openmp := Mock())
    with pytest.raises(ClinieError, match="libgomp1 on Debian"):
        fit_boosted_trees(TASK)
    load_bundled_openmp.assert_called_once()
    check = next(check for check in check_installation() if check.name == "LightGBM")
    assert not check.is_working
    assert "libgomp1 on Debian" in check.detail
