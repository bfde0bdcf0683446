"""How often the credible set holds a hidden variant of real genotypes, and how many variants it has.

    python -m tests.verification.verify_candidates --replicates 100
    python -m tests.verification.verify_candidates --replicates 100 --panel

With --panel, 153 of the 503 people are kept out of the study, as sequenced strangers.
"""

import argparse
import logging
import sys
from collections import defaultdict

import numpy as np

import allel_retroarg as ra
from tests.verification.sequenced import mapped

PLAIN = {
    "20 sequenced": {},
    "10 sequenced": {"budget": 10},
    "5 sequenced": {"budget": 5},
    "20, with a tenth of the calls missing": {"missing": 0.1},
    "20, without the mutation": {"absent": True},
}
WITH_PANEL = {"20 and the panel": {}, "5 and the panel": {"budget": 5}, "the panel alone": {"budget": 0}}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=3001)
    parser.add_argument("--panel", action="store_true")
    arguments, rows = parser.parse_args(), defaultdict(list)
    logging.getLogger("allel_retroarg").setLevel(logging.ERROR)
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.replicates):
        study = mapped(seed, arguments.panel)
        for name, options in (WITH_PANEL if arguments.panel else PLAIN).items() if study else ():
            found = ra.candidates(study.result, **study.files(**options))
            hidden, credible = study.is_hidden(found), found["in_credible_set"].to_numpy()
            rows[name].append((hidden[credible].any(), credible.sum(), hidden[0], 1 - found["probability"].sum()))
    for name, (held, size, first, absent) in ((name, np.array(row).T) for name, row in rows.items()):
        print(
            f"{name} ({len(held)} significant): held {held.mean():.2f}, median size {np.median(size):g}, "
            f"first {first.mean():.2f}, mean probability of absence {absent.mean():.2f}"
        )
    held, size, *_ = np.array(next(iter(rows.values()))).T
    return int(held.mean() < 0.92 or np.median(size) > 8)


if __name__ == "__main__":
    sys.exit(main())
