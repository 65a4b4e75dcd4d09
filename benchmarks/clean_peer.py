"""Run philter-lite for clean.py in its own environment. Reads JSON texts; writes masked texts and elapsed time."""

import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib.resources import files

import philter_lite


@cache
def load_filters():
    return philter_lite.load_filters(str(files("philter_lite") / "configs/philter_delta.toml"))


def mask_text(text):
    include_map, *_ = philter_lite.detect_phi(text, load_filters())
    return philter_lite.transform_text_asterisk(text, include_map)


if __name__ == "__main__":
    texts = json.load(sys.stdin)
    with ProcessPoolExecutor(int(sys.argv[1])) as pool:
        list(pool.map(mask_text, ["Start up."] * 16))  # Warm-up: exclude start-up time from the measurement.
        start = time.monotonic()
        masked = list(pool.map(mask_text, texts))
    json.dump({"texts": masked, "seconds": time.monotonic() - start}, sys.stdout)
