"""A long run of the readers' fuzzer: `python -m tests.verification.verify_readers [SEED] [ROUNDS]`."""

import sys
import tempfile
from pathlib import Path

from tests.readers import fuzz

if __name__ == "__main__":
    seed, rounds = [*map(int, sys.argv[1:]), *(2, 400)[len(sys.argv) - 1 :]]
    with tempfile.TemporaryDirectory() as folder:
        fuzz.main(Path(folder), seed, rounds)
