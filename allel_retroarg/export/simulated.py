"""A simulated study as files that `retroarg scan` reads."""

import json
import math
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg import __version__
from allel_retroarg.errors import InputError, OutputError
from allel_retroarg.export.results import prefixed
from allel_retroarg.files import PathLike, staged
from allel_retroarg.simulation.parallel import run_all
from allel_retroarg.simulation.study import Simulation

FORMAT_VERSION = 1
_BGZF_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")  # SAM specification, section 4.1
_BGZF_TEXT = 0xFF00  # the most text whose block surely fits in 64 KiB
_BATCH_CALLS = 1 << 19  # formatted and compressed by one task


def simulation_paths(
    prefix: PathLike, *, ibd: bool = False, trees: bool = False, figure: bool = False
) -> dict[str, Path]:
    """The files that `write_simulation` writes with these options, by their endings."""
    endings = [
        "vcf.gz",
        "pheno.tsv",
        "map",
        "truth.json",
        *["ibd.tsv"] * ibd,
        *["trees"] * trees,
        *["arg.png"] * figure,
    ]
    return {ending: prefixed(prefix, ending) for ending in endings}


def write_simulation(
    study: Simulation,
    prefix: PathLike,
    *,
    phased: bool = False,
    ibd: bool = False,
    trees: bool = False,
    figure: bool = False,
    inputs: Iterable[PathLike] = (),
) -> list[Path]:
    """Write PREFIX.vcf.gz, .pheno.tsv, .map and .truth.json, all or none, and return their paths.

    The VCF hides the phase unless `phased` is set. `ibd` adds the table of IBD regions, `trees` the tree sequence, and
    `figure` a picture of the ARG. None of `inputs` is overwritten.
    """
    if study.phenotype.ndim != 1:
        raise InputError("A ψ matrix is not a trait that a sheet can hold. Simulate from phenotypes to write files.")
    paths = simulation_paths(prefix, ibd=ibd, trees=trees, figure=figure)
    people = len(study.phenotype)
    samples = "S" + pl.int_range(1, people + 1, eager=True).cast(pl.String).str.zfill(len(str(people)))

    def named(frame: pl.DataFrame) -> pl.DataFrame:
        side = (pl.col("chromosome") % 2 + 1).alias("haplotype")
        return frame.select(samples.gather(frame["person"]).alias("sample"), side, pl.exclude("person", "chromosome"))

    with staged(inputs) as stage:
        if figure:
            from allel_retroarg.export.figures.arg import plot_genealogy
            from allel_retroarg.export.figures.files import render

            stage(paths["arg.png"]).write_bytes(render(partial(plot_genealogy, study)))
        if trees:
            _dump(study.to_tskit(), stage(paths["trees"]), paths["trees"])
        with stage(paths["vcf.gz"]).open("wb") as stream:
            stream.writelines(_vcf(study, samples.to_list(), phased))
        tables = {
            "pheno.tsv": pl.DataFrame({"sample": samples, "status": study.phenotype, "copies": study.copies}),
            "map": pl.DataFrame({"pos": study.pos, "chr": study.markers.chrom, "cM": study.cm}),
        } | ({"ibd.tsv": named(study.ibd)} if ibd else {})
        for ending, table in tables.items():
            stage(paths[ending]).write_bytes(table.write_csv(separator="\t", float_scientific=False).encode())
        truth = _truth(study) | {"carriers": named(study.shared).to_dicts(), "breakpoints": study.breakpoints.tolist()}
        lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in truth.items())
        stage(paths["truth.json"]).write_text(f"{{\n{lines}\n}}\n", "utf-8")
    return list(paths.values())


def _dump(trees: Any, temporary: Path, target: Path) -> None:
    import tskit

    try:
        trees.dump(temporary)
    except (tskit.TskitException, tskit.FileFormatError) as error:
        raise OutputError(f"{target}: could not be written ({error}). Free some space.") from error


def _truth(study: Simulation) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if callable(value):
            return "function"
        return "inf" if np.isscalar(value) and value == math.inf else np.asarray(value).tolist()

    return {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "seed": study.seed,
        "chrom": study.markers.chrom,
        "pos": study.locus,
        "cm": study.locus and float(study.markers.genetic_map.to_cm(study.locus)),
        "people": len(study.phenotype),
        "markers": len(study.markers),
        "founders": "allele frequencies" if study.markers.panel is None else "panel",
        "model": asdict(study.model),
        "history": study.history
        and {name: plain(value) for name, value in study.history.resolved(study.model).items()},
    }


def _vcf(study: Simulation, samples: list[str], phased: bool) -> Iterator[bytes]:
    markers, people = study.markers, len(samples)
    header = [
        "##fileformat=VCFv4.2",
        f"##source=allel_retroarg {__version__} simulate, seed {study.seed}",
        f"##contig=<ID={markers.chrom}>",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]),
    ]
    yield _bgzf("\n".join([*header, ""]).encode())
    calls = np.array([b"\t0|0", b"\t0|1", b"\t1|0", b"\t1|1"] if phased else [b"\t0/0", b"\t0/1", b"\t0/1", b"\t1/1"])
    rows = max(1, _BATCH_CALLS // people)

    def batch(firsts: range, index: int) -> bytes:
        first = firsts[index]
        block = study.haplotypes[first : first + rows]
        cells = calls.view(np.uint32).take(2 * block[..., 0] + block[..., 1])
        fixed = (
            f"{markers.chrom}\t{markers.pos[k]}\tm{k + 1}\t{ref}\t{alt}\t.\tPASS\t.\tGT"
            for k, (ref, alt) in enumerate(markers.alleles[first : first + rows], first)
        )
        return _bgzf(b"".join(a.encode() + b.tobytes() + b"\n" for a, b in zip(fixed, cells, strict=True)))

    starts = range(0, len(markers), rows)
    for group in range(0, len(starts), 256):  # so that the compressed text is not all held at once
        firsts = starts[group : group + 256]
        yield from run_all(partial(batch, firsts), len(firsts), None)
    yield _bgzf_block(b"")


def _bgzf(text: bytes) -> bytes:
    return b"".join(_bgzf_block(text[first : first + _BGZF_TEXT]) for first in range(0, len(text), _BGZF_TEXT))


def _bgzf_block(text: bytes) -> bytes:
    """One block of blocked gzip, which tabix can index. The empty block marks the end of a file."""
    body = zlib.compress(text, 1, wbits=-15)
    return _BGZF_HEADER + struct.pack("<H", len(body) + 25) + body + struct.pack("<II", zlib.crc32(text), len(text))
