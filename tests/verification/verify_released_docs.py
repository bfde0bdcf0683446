"""Every example of the released docs, on today's code: python -m tests.verification.verify_released_docs [PAGE...]

The pages come from git, so this needs a clone with its history.
"""

import contextlib
import io
import os
import shutil
import subprocess
import sys
import tempfile

from tests.support import ROOT
from tests.test_docs import run_examples

COMMIT = "737d15f"


def git(*arguments):
    return subprocess.run(["git", "-C", ROOT, *arguments], stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def main():
    os.environ["MPLBACKEND"], failed = "Agg", False
    pages = [name for name in git("ls-tree", "--name-only", COMMIT, "README.md", "docs/").split() if ".md" in name]
    for page in sys.argv[1:] or pages:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            shutil.copytree(ROOT / "data", "data")
            try:
                with contextlib.redirect_stdout(io.StringIO()):
                    count = run_examples(git("show", f"{COMMIT}:{page}"), page)
                print(f"{page}: {count} examples ran", flush=True)
            except Exception as error:
                print(f"{page}: FAILED with {error!r}", flush=True)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
