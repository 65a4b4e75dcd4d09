"""Measure latency from a key press to the next item's painted frame, in headless Chromium.

    python benchmarks/review_speed.py PROJECT

It works on a copy of the project, and decides 25 records for each of the four labels with the most positives.
"""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from review_client import launch_chromium, start_review_server, wait_until_idle

KEY_PRESS_SCRIPT = """
const [key, done] = arguments, start = performance.now();
new MutationObserver((_, observer) => {
  if (isBusy()) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
}).observe(document.body, { attributes: true });
document.dispatchEvent(new KeyboardEvent("keydown", { key }));
"""

with (
    tempfile.TemporaryDirectory(dir=Path(sys.argv[1]).resolve().parent) as temporary_directory,
    launch_chromium() as browser,
):
    project_copy, start = shutil.copytree(sys.argv[1], Path(temporary_directory) / "study"), time.perf_counter()
    with start_review_server(project_copy) as client:
        browser.get(client.url)
        wait_until_idle(browser)
        print(f"Start to first item: {time.perf_counter() - start:.1f} s")
        latencies = []
        for label_index in range(4):
            browser.execute_script(
                f"openLabel([...state.labels].sort((a, b) => b.positives - a.positives)[{label_index}])"
            )
            wait_until_idle(browser)
            latencies += [
                browser.execute_async_script(KEY_PRESS_SCRIPT, "yyn"[press_index % 3]) for press_index in range(25)
            ]
        median, p95 = statistics.median(latencies), statistics.quantiles(latencies, n=20)[-1]
        print(f"Next item: median {median:.0f} ms, 95th percentile {p95:.0f} ms, longest {max(latencies):.0f} ms")
