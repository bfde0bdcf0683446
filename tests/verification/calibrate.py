"""Refit every fitted weight from seeded simulations, and write the file that the package reads.

    python -m tests.verification.calibrate [SECTION ...]

Each module `fit_SECTION` in this folder has a function `fit`, which returns that section's weights.
"""

import argparse
import json
from importlib import import_module
from pathlib import Path

from allel_retroarg.fitted import PATH, fitted

SECTIONS = sorted(path.stem.removeprefix("fit_") for path in Path(__file__).parent.glob("fit_*.py"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; by default all")
    for section in parser.parse_args().sections or SECTIONS:
        weights = import_module(f"{__package__}.fit_{section}").fit()
        saved = json.loads(PATH.read_text()) | {section: weights}
        PATH.write_text(json.dumps(dict(sorted(saved.items())), indent=1) + "\n")
        fitted.cache_clear()
        print(section, json.dumps(weights), flush=True)


if __name__ == "__main__":
    main()
