"""Times a first run on the Handbook's file, beside a pandas notebook that does less."""

import argparse
import json
import re
import sys
import tempfile
import time
from statistics import median

from harness import FRAUD, PUBLIC_DATA, output_of, print_header, print_row


def time_product(file: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as home:
        started = time.perf_counter()
        progress = output_of(FRAUD, "run", "--home", home, file)
        total = time.perf_counter() - started
    steps = re.findall(r"^✓ (\w+) +([\d.]+) s", progress, re.MULTILINE)
    return {name: float(seconds) for name, seconds in steps} | {"total": total}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--handbook", default=PUBLIC_DATA / "handbook/transactions.parquet")
    parser.add_argument("--notebook", default=PUBLIC_DATA.parent / "baseline/notebook.py")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()

    product, notebook = [], []
    for _ in range(given.repeats):
        notebook.append(json.loads(output_of(sys.executable, given.notebook, given.handbook)))
        product.append(time_product(given.handbook))

    print_header("Step", "Seconds", "The notebook's", "Ratio")
    for step in product[0]:
        ours = median(run[step] for run in product)
        if step in notebook[0]:
            theirs = median(run[step] for run in notebook)
            print_row([step, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"])
        else:
            print_row([step, f"{ours:.1f}", "", ""])


if __name__ == "__main__":
    main()
