import shutil

import pytest
from review_client import NOTES
from studies import Study


@pytest.fixture(scope="session")
def template_study(tmp_path_factory):
    return Study.create(tmp_path_factory.mktemp("review") / "study").load(NOTES)


@pytest.fixture
def loaded_study(template_study, tmp_path):
    return Study(shutil.copytree(template_study.root, tmp_path / "ward"))
