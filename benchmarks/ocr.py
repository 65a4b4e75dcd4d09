"""Time and score `clinie ocr` against pytesseract and RapidOCR, each on the same number of processes.

usage: python benchmarks/ocr.py SET_DIR... [--reader clinie|pytesseract|rapidocr]... [--jobs N]

A set has pages/NAME.pdf (or an image) and truth/NAME.txt. Each file is compared as a bag of words.
The peers need Tesseract and Poppler on the PATH.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import pdf2image
from PIL import Image

PageReference = tuple[Path, int]
TextsByName = dict[str, str]
RAPIDOCR_WIDTH = 1100


def load_image(page: PageReference) -> Image.Image:
    path, page_number = page
    if path.suffix == ".pdf":
        return pdf2image.convert_from_path(path, first_page=page_number, last_page=page_number)[0]
    return Image.open(path)


def read_with_pytesseract(page: PageReference) -> str:
    import pytesseract

    os.environ["OMP_THREAD_LIMIT"] = "1"
    return pytesseract.image_to_string(load_image(page))


@cache
def get_rapidocr_engine() -> Callable:
    from rapidocr import RapidOCR

    return RapidOCR(params={"EngineConfig.onnxruntime.intra_op_num_threads": 1, "Global.log_level": "error"})


def read_with_rapidocr(page: PageReference) -> str:
    image = load_image(page).convert("RGB")
    image = image.resize((RAPIDOCR_WIDTH, round(image.height * RAPIDOCR_WIDTH / image.width)))
    return "\n".join(get_rapidocr_engine()(image).txts or ())


def run_peer(read_page: Callable[[PageReference], str], directory: Path, jobs: int) -> tuple[TextsByName, float]:
    start = time.monotonic()
    pages = [
        (path, page_index + 1)
        for path in sorted(directory.iterdir())
        for page_index in range(pdf2image.pdfinfo_from_path(path)["Pages"] if path.suffix == ".pdf" else 1)
    ]
    texts: TextsByName = defaultdict(str)
    with ProcessPoolExecutor(jobs) as pool:
        for (path, _), text in zip(pages, pool.map(read_page, pages), strict=True):
            texts[path.stem] += f"{text}\n"
    return texts, time.monotonic() - start


def run_clinie(directory: Path, jobs: int) -> tuple[TextsByName, float]:
    with tempfile.TemporaryDirectory() as study:

        def run_command(*arguments: object) -> str:
            command = [sys.executable, "-m", "clinie", *map(str, arguments)]
            return subprocess.run(command, cwd=study, check=True, capture_output=True, encoding="utf-8").stdout

        run_command("init", ".")
        start = time.monotonic()
        run_command("ocr", directory.resolve(), "--jobs", jobs)
        seconds = time.monotonic() - start
        texts: TextsByName = defaultdict(str)
        for row in json.loads(run_command("show", "--stage", "ocr", "--format", "json")):
            texts[row["record_id"]] += f"{row['text']}\n"
    return texts, seconds


def count_words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", text.lower()))


def compute_error_rates(texts: TextsByName, reference_directory: Path) -> tuple[float, float]:
    """Return the fraction of reference words that were missed, and of recognized words that are spurious."""
    pairs = [
        (count_words(texts[path.stem]), count_words(path.read_text("utf-8"))) for path in reference_directory.iterdir()
    ]
    correct_count = sum((recognized & reference).total() for recognized, reference in pairs)
    recognized_count = sum(recognized.total() for recognized, _ in pairs)
    return 1 - correct_count / sum(reference.total() for _, reference in pairs), (
        recognized_count - correct_count
    ) / max(recognized_count, 1)


READERS = {
    "clinie": run_clinie,
    "pytesseract": lambda directory, jobs: run_peer(read_with_pytesseract, directory, jobs),
    "rapidocr": lambda directory, jobs: run_peer(read_with_rapidocr, directory, jobs),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--reader", action="append", choices=READERS)
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    totals: Counter[str] = Counter()
    print(f"{'set':12}{'reader':12}{'missed':>8}{'spurious':>10}{'seconds':>9}")
    for directory in arguments.sets:
        for name in arguments.reader or READERS:
            texts, seconds = READERS[name](directory / "pages", arguments.jobs)
            missed, spurious = compute_error_rates(texts, directory / "truth")
            totals[name] += seconds
            print(f"{directory.name:12}{name:12}{missed:8.2%}{spurious:10.2%}{seconds:9.1f}", flush=True)
    for name, seconds in totals.items():
        print(f"{'all':12}{name:12}{seconds:27.1f}")


if __name__ == "__main__":
    main()
