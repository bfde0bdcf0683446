"""A simulated study as files that `retroarg scan` reads."""

import math
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from Bio.bgzf import BgzfWriter

from allel_retroarg import __version__
from allel_retroarg.errors import InputError, OutputError
from allel_retroarg.files import Content, PathLike, prefixed, write_files
from allel_retroarg.simulation.study import Simulation

FORMAT_VERSION = 1


def simulation_paths(
    prefix: PathLike, *, ibd: bool = False, trees: bool = False, figure: bool = False
) -> dict[str, Path]:
    """The files that `write_simulation` writes with these options, by their endings."""
    extras = [*["ibd.tsv"] * ibd, *["trees"] * trees, *["arg.png"] * figure]
    endings = ["vcf.gz", "pheno.tsv", "map", "truth.json", *extras]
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

    tables = {
        "pheno.tsv": pl.DataFrame({"sample": samples, "status": study.phenotype, "copies": study.copies}),
        "map": pl.DataFrame({"pos": study.pos, "chr": study.markers.chrom, "cM": study.cm}),
    } | ({"ibd.tsv": named(study.ibd)} if ibd else {})
    files: dict[str, Content] = {"vcf.gz": partial(_write_vcf, study, samples.to_list(), phased)}
    files |= {ending: table.write_csv(separator="\t", float_scientific=False) for ending, table in tables.items()}
    if figure:
        from allel_retroarg.export.figures.arg import plot_genealogy
        from allel_retroarg.export.figures.files import render

        files["arg.png"] = render(partial(plot_genealogy, study))
    if trees:
        files["trees"] = partial(_dump, study.to_tskit(), paths["trees"])
    truth = _truth(study) | {"carriers": named(study.shared).to_dicts(), "breakpoints": study.breakpoints.tolist()}
    write_files(prefix, files, inputs, ("truth.json", truth))
    return list(paths.values())


def _dump(trees: Any, target: Path, temporary: Path) -> None:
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


def _write_vcf(study: Simulation, samples: list[str], phased: bool, path: Path) -> None:
    markers = study.markers
    header = [
        "##fileformat=VCFv4.2",
        f"##source=allel_retroarg {__version__} simulate, seed {study.seed}",
        f"##contig=<ID={markers.chrom}>",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]),
    ]
    calls = np.array([b"\t0|0", b"\t0|1", b"\t1|0", b"\t1|1"] if phased else [b"\t0/0", b"\t0/1", b"\t0/1", b"\t1/1"])
    with path.open("wb") as file, BgzfWriter(fileobj=file, compresslevel=1) as stream:
        stream.write("\n".join([*header, ""]).encode())
        for k, (pos, (ref, alt), pairs) in enumerate(zip(markers.pos, markers.alleles, study.haplotypes, strict=True)):
            fixed = f"{markers.chrom}\t{pos}\tm{k + 1}\t{ref}\t{alt}\t.\tPASS\t.\tGT".encode()
            stream.write(fixed + calls.view(np.uint32).take(2 * pairs[:, 0] + pairs[:, 1]).tobytes() + b"\n")
