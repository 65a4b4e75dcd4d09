"""Time `clinie ocr` on long PDFs and `clinie import` on long tables, at two sizes. Needs reportlab, and a Unix.

usage: python benchmarks/ocr_scale.py DATA_DIR

DATA_DIR/notes/notes.csv has a `text` column. In the mixed PDFs, every twentieth page is a scan.
"""

import csv
import io
import itertools
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

MAXRSS_UNITS_PER_MB = 1024**2 if sys.platform == "darwin" else 1024


def build_typed_pdf(pages: list[list[str]]) -> bytes:
    from reportlab.pdfgen.canvas import Canvas

    content = io.BytesIO()
    canvas = Canvas(content, (612, 792))
    for page in pages:
        text = canvas.beginText(60, 740)
        text.setFont("Helvetica", 10, 14)
        text.textLines(page)
        canvas.drawText(text)
        canvas.showPage()
    canvas.save()
    return content.getvalue()


def write_input(path: Path, size: int, notes: list[str]) -> None:
    import pypdfium2

    if path.suffix == ".csv":
        rows = ((index // 10, f"{index} {note}") for index, note in zip(range(size), itertools.cycle(notes)))
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(itertools.chain([("record_id", "text")], rows))
        return
    lines = itertools.cycle(line for note in notes for part in note.splitlines() for line in textwrap.wrap(part, 90))
    document = pypdfium2.PdfDocument(build_typed_pdf([list(itertools.islice(lines, 48)) for _ in range(size)]))
    for index in range(0, size, 20) if path.stem == "mixed" else ():
        scan = io.BytesIO()
        document[index].render(300 / 72, grayscale=True).to_pil().save(scan, "PDF", resolution=300)
        document.del_page(index)
        document.import_pages(pypdfium2.PdfDocument(scan.getvalue()), index=index)
    document.save(path)


def main(data_directory: Path) -> None:
    with (data_directory / "notes/notes.csv").open(encoding="utf-8", newline="") as file:
        notes = [row["text"] for row in csv.DictReader(file)]
    base_command = [sys.executable, "-m", "clinie"]
    for name, command, base_size in ("typed.pdf", "ocr", 300), ("mixed.pdf", "ocr", 300), ("notes.csv", "import", 5000):
        for size in base_size, 10 * base_size:
            with tempfile.TemporaryDirectory() as directory:
                # Use a subprocess: a command forked from here would include this process's memory in its peak RSS.
                with ProcessPoolExecutor(1) as executor:
                    executor.submit(write_input, Path(directory, name), size, notes).result()
                subprocess.run([*base_command, "init", "study"], cwd=directory, check=True, capture_output=True)
                start = time.monotonic()
                process = subprocess.Popen([*base_command, command, f"../{name}"], cwd=Path(directory, "study"))
                _, status, usage = os.wait4(process.pid, 0)
                seconds = time.monotonic() - start
            if status:
                sys.exit(f"clinie {command} failed.")
            print(
                f"{name} of {size:,}: {seconds:.1f} s, largest process {usage.ru_maxrss / MAXRSS_UNITS_PER_MB:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
