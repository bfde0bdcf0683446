"""Writing a set of files: all or nothing, and never over a file that this program did not write."""

import hashlib
import json
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from allel_retroarg.errors import InputError, OutputError

PathLike = str | os.PathLike[str]
Content = str | bytes | Callable[[Path], object]  # a function writes to the path that it is given

MARK = "Made by allel_retroarg"  # for the metadata of a picture or a bigWig

# An output is known by its checksum in a record with the same prefix, so that an edited copy counts as the user's.
_RECORDS = ("run.json", "truth.json", "replication.json", "candidates.json")
# Records themselves, and files that have none, are known by their first and last bytes.
_SIGNATURES = (
    r'\A\W*"format_version": \d+,\s+("versions": \{\s+"allel_retroarg"|"version": "[\w.]+",\s+"seed": \d+,\s+"chrom")',
    r'\A\W*"format": "allel_retroarg ',
    r"\Achrom\tpos\tid\tref\talt\tprobability\tin_credible_set",
    r"\A(figure\t)?method\tpeople\tcases\tcontrols\talpha\tpower\tpower_low\t",
    r"\Apeople\tcases\tcontrols\treplicate\tseed\tlocus\tmethod\t",
    r"\Afigure\tmethod\tpeople\tmarkers\tpositions\tpermutations\tpaper_seconds\t",
    r"\Aparameter\testimate\tse\tlower\tupper\n",
    r"\Amodel\tparameters\tminus2lnl\taic\tchi2\tdf\tp_value\tp_chi2\n",
    rf"\A\x89PNG.{{33}}tEXtSoftware\0{MARK}",
    rf'\A<\?xml version="1.0" encoding="utf-8" standalone="no"\?>\s+<!DOCTYPE svg.*<dc:title>{MARK}<',
    rf"\A%PDF.*/Creator \({MARK}\)\s+/Producer \(Matplotlib",
    rf"{MARK}\x26\xfc\x8f\x88\Z",
    # The pictures of version 0.1.0 have no mark, but our widths, and neither Matplotlib's name nor its date.
    r"\A\x89PNG.{14}(\x08\x4f|\x04\x74).{4}\x08\x02.{11}pHYs\0\0\x2e\x23.{13}IDAT\x78\x01",
    r'\A<\?xml[^>]*>\s+<!DOCTYPE svg.*width="(510.48|273.6)pt".*StillImage"/>\s+<dc:format>.*<dc:title>Matplotlib',
    r"\A%PDF.*/MediaBox \[ 0 0 (510.48|273.6) .*/Producer \(Matplotlib pdf backend [^)]*\) >>",
)
# The records of simulations and replications had no checksums in version 0.1.0. Beside one, these are its files.
_UNLISTED = {
    "vcf.gz": r"\A##fileformat=VCFv4.2\n##source=allel_retroarg 0.1.0 ",
    "pheno.tsv": r"\Asample\tstatus\tcopies\nS0*1\t",
    "map": r"\Apos\tchr\tcM\n",
    "ibd.tsv": r"\Asample\thaplotype\tstart\tend\tfounder\t",
    "trees": r"\A\x89KAS",
    **{f"replication.{ending}": r"\A[\w\t]+\n" for ending in ("tsv", "carriers.tsv", "markers.tsv")},
}
_ENDS = 1 << 14  # bytes


def prefixed(prefix: PathLike, ending: str) -> Path:
    """PREFIX.ending. The prefix may hold dots, but must end in a name."""
    text = os.path.expanduser(prefix)
    if os.path.basename(text) in ("", ".", ".."):
        example = os.path.join(text, "study")
        raise InputError(f"{text!r} is a folder, not a prefix of file names. Add a name, as in {example}.")
    return Path(f"{text}.{ending}")


def checksum(content: bytes | Path) -> str:
    """Of some bytes or of a file, as records list it."""
    if isinstance(content, bytes):
        return f"sha256:{hashlib.sha256(content).hexdigest()}"
    with content.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def json_text(record: Mapping[str, Any]) -> str:
    """Strict JSON, which has no NaN or infinity: they become null."""
    loose = json.dumps(record, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))
    return json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=2) + "\n"


def _matches(path: Path, *patterns: str) -> bool:
    with suppress(OSError, zlib.error), path.open("rb") as file:
        head = file.read(_ENDS)
        file.seek(max(len(head), path.stat().st_size - _ENDS))
        ends = zlib.decompressobj(31).decompress(head, _ENDS) if head[:2] == b"\x1f\x8b" else head + file.read()
        return any(re.search(pattern.encode(), ends, re.DOTALL) for pattern in patterns)
    return False


def _listed(record: Path) -> dict[str, str] | None:
    """The checksums in a record, by ending. None if it is one of ours from before they were listed."""
    with suppress(OSError, ValueError, TypeError):
        if record.is_file() and _matches(record, *_SIGNATURES):
            outputs = json.loads(record.read_bytes()).get("outputs")
            return None if outputs is None else dict(outputs)
    return {}


def _is_output(path: Path) -> bool:
    """Whether this program wrote the file. An empty one counts too, as it holds nothing to lose."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    if not path.stat().st_size or _matches(path, *_SIGNATURES):
        return True
    for dot in re.finditer(r"\.", path.name):
        prefix, ending = path.name[: dot.end()], path.name[dot.end() :]
        for kind in _RECORDS:
            listed = _listed(path.with_name(prefix + kind))
            if listed is None and ending in _UNLISTED and ending.startswith("replication") == kind.startswith("rep"):
                return _matches(path, _UNLISTED[ending])
            if listed and ending in listed and listed[ending] == checksum(path):
                return True
    return False


def refuse_overwrite(targets: Iterable[PathLike], inputs: Iterable[PathLike] = ()) -> None:
    """Raise if a target is a folder, one of the inputs under any name, or any file but an output of this program."""
    present = [path for path in inputs if os.path.exists(path)]
    for target in filter(os.path.exists, targets):
        if os.path.isdir(target):
            raise OutputError(f"{target}: is a folder, so a result cannot take its name. Choose another output name.")
        if any(os.path.samefile(target, path) for path in present):
            raise OutputError(f"{target}: is an input and would be overwritten. Choose another output name.")
        if not _is_output(Path(target)):
            raise OutputError(
                f"{target}: exists and would be overwritten, but retroarg did not write it, or it has changed since. "
                "Choose another output name, or move or delete the file."
            )


def check_targets(targets: Iterable[PathLike], inputs: Iterable[PathLike] = ()) -> None:
    """Raise now what writing these files, of one folder, would raise after the work. Nothing is left on disk."""
    paths = [Path(target) for target in targets]
    refuse_overwrite(paths, inputs)
    folder = next(parent for parent in paths[0].absolute().parents if os.path.exists(parent))
    try:
        with tempfile.TemporaryDirectory(prefix=".retroarg-", dir=folder) as scratch:
            Path(scratch, max((path.name for path in paths), key=len)).touch()
    except OSError as error:
        raise OutputError(f"{paths[0]}: cannot write in {folder} ({error.strerror}). Choose another name.") from error


@contextmanager
def staged(inputs: Iterable[PathLike] = (), *, guarded: bool = True) -> Iterator[Callable[[PathLike], Path]]:
    """Yield `stage(target)`, which gives a temporary path with the target's name to write to.

    The files are renamed to their targets together, and only if the block ends without error. Only in a folder that
    is the program's own, as for checkpoints, may `guarded` be turned off.
    """
    inputs = list(inputs)
    moves: dict[Path, Path] = {}
    folders: dict[Path, Path] = {}
    current = Path()
    with ExitStack() as cleanup:

        def stage(target: PathLike) -> Path:
            nonlocal current
            current = Path(target)
            refuse_overwrite([current] * guarded, inputs)
            if current.parent not in folders:
                current.parent.mkdir(parents=True, exist_ok=True)
                scratch = tempfile.TemporaryDirectory(prefix=".retroarg-", dir=current.parent)
                folders[current.parent] = Path(cleanup.enter_context(scratch))
            moves[current] = folders[current.parent] / current.name
            return moves[current]

        try:
            yield stage
            for current, temporary in moves.items():
                temporary.replace(current)
        except OutputError:
            raise
        except OSError as error:
            raise OutputError(
                f"{current}: could not be written ({error.strerror or error}). "
                "Free some space or choose another folder."
            ) from error


def write_files(
    prefix: PathLike,
    files: Mapping[str, Content] | Iterable[tuple[str, Content]],
    inputs: Iterable[PathLike] = (),
    record: tuple[str, Mapping[str, Any]] | None = None,
) -> list[Path]:
    """Write each (ending, content) as PREFIX.ending, all or nothing, and return the paths.

    A `record`, (ending, JSON), is written last, with the files' checksums added to its `outputs`. Files that only the
    record which it replaces lists are then removed, as they would look current, unless they have changed since.
    """
    inputs, checksums, stale = list(inputs), {}, {}
    with staged(inputs) as stage:
        for ending, content in files.items() if isinstance(files, Mapping) else files:
            temporary = stage(prefixed(prefix, ending))
            if callable(content):
                content(temporary)
            else:
                temporary.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
            checksums[ending] = checksum(temporary) if record else ""
        if record:
            path, outputs = prefixed(prefix, record[0]), {**record[1].get("outputs", {}), **checksums}
            stale = {ending: old for ending, old in (_listed(path) or {}).items() if ending not in outputs}
            stage(path).write_bytes(json_text({**record[1], "outputs": outputs}).encode())
            checksums[record[0]] = ""
    kept = {os.path.realpath(path) for path in inputs}
    for ending, old in stale.items():
        with suppress(OSError):
            if os.path.realpath(path := prefixed(prefix, ending)) not in kept and checksum(path) == old:
                path.unlink()
    return [prefixed(prefix, ending) for ending in checksums]
