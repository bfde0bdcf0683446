"""Run the benchmarks and print a Markdown table for each area.

python -m tests.benchmarks                    # all areas
python -m tests.benchmarks founder genome     # some
python -m tests.benchmarks genome --large     # with the cases that take many minutes
"""

import argparse
import inspect
from importlib import import_module
from pathlib import Path

AREAS = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=", ".join(AREAS))
    parser.add_argument("--large", action="store_true")
    arguments = parser.parse_args()
    for area in arguments.areas or AREAS:
        measure = import_module(f"tests.benchmarks.bench_{area}").measure
        options = {"large": arguments.large} if "large" in inspect.signature(measure).parameters else {}
        print(f"\n## {area}\n\n| Job | Seconds | Peer | Its seconds | Peer / ours |\n|---|---|---|---|---|")
        for name, ours, peer, theirs in measure(**options):
            against = f"{peer} | {theirs:.3g} | {theirs / ours:.3g}" if peer else " | | "
            print(f"| {name} | {ours:.3g} | {against} |", flush=True)


main()
