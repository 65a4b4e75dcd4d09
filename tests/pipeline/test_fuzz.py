import sys

import pytest
from fuzz import PARSERS, collect_failures, prepare_inputs

from clinie.common.executors import open_executor

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux CPU time and memory limits")
REGRESSION_SEEDS = {"long sheet": [242], "settings": [99], "full database.xml": [12]}


@pytest.fixture(scope="module")
def fuzz_environment(tmp_path_factory):
    prepare_inputs(directory := tmp_path_factory.mktemp("fuzz"))
    with open_executor(1, 120) as pool:
        yield pool, directory


@pytest.mark.parametrize("parser", PARSERS)
def test_mutated_input_is_parsed_or_rejected_within_limits(fuzz_environment, parser):
    assert collect_failures(*fuzz_environment, parser, [*range(6), *REGRESSION_SEEDS.get(parser, ())]) == {}
