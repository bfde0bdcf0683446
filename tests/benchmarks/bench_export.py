"""CPU time of the outputs: python -m tests.benchmarks.bench_export"""

import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from allel_retroarg import export
from allel_retroarg.readers.genes import read_genes
from tests.export.made import make_result

GENOME = tuple(map(str, range(1, 23)))


def seconds(work, repeats=2):
    """The least CPU time, with that of any child process."""

    def now():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def once():
        start = now()
        work()
        return now() - start

    return min(once() for _ in range(repeats))


def plain_manhattan(result, path):
    """What a user would write for the same two panels."""
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    figure, (top, bottom) = pyplot.subplots(2, sharex=True, figsize=(7.09, 3.47))
    for k, chrom in enumerate(GENOME):
        curve, markers = result.table.filter(chrom=chrom), result.single_marker.filter(chrom=chrom)
        top.plot(curve["pos"] + k * 1.3e8, curve["lod"], linewidth=0.6)
        bottom.scatter(markers["pos"] + k * 1.3e8, -markers["p_asymptotic"].log10(), s=3)
    figure.savefig(path, dpi=300)
    pyplot.close(figure)


def write_gtf(path, genes):
    line = '{}\t.\texon\t{}\t{}\t.\t+\t.\tgene_id "G{}"; transcript_id "T{}.{}"; gene_name "N{}"; level 2;\n'
    with open(path, "w") as file:
        for gene in range(genes):
            for transcript in range(4):
                starts = (gene // 22 * 50_000 + exon * 2000 + transcript * 10 + 1 for exon in range(8))
                file.writelines(line.format(gene % 22, at, at + 150, gene, gene, transcript, gene) for at in starts)


def measure():
    genome = partial(make_result, GENOME, length=125_000_000, permutations=1000)
    sizes = {
        "a region of 2,000 markers, one peak": make_result(markers=2000, people=500, permutations=1000),
        "24,000 markers, 1,000 people, one peak": genome(1091, 1091, people=1000),
        "24,000 markers, 1,000 people, four peaks": genome(1091, 1091, people=1000, peaks=4),
        "500,000 markers, 20,000 people, four peaks": genome(22_728, 22_728, people=20_000, peaks=4),
    }
    export.warm_up()
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch, "run")
        for name, result in sizes.items():
            yield f"write_results: {name}", seconds(partial(export.write_results, result, prefix)), None, None
            if "four" not in name:
                continue
            size = name.split(",0")[0] + ",000 markers"
            tables = partial(export.write_results, result, prefix, figures=False)
            yield f"write_results without figures: {size}", seconds(tables), None, None
            yield f"read_results: {size}", seconds(partial(export.read_results, prefix)), None, None
            yield f"bigWig: {size}", seconds(partial(export.write_bigwig, result, f"{prefix}.bw")), None, None
            ours = partial(export.write_figure, partial(export.plot_genome, result), f"{prefix}.ours.png")
            plain = partial(plain_manhattan, result, f"{prefix}.plain.png")
            yield f"genome figure: {size}", seconds(ours), "pyplot, every point", seconds(plain)
            command = [Path(sys.executable).with_name("retroarg"), "report", prefix]
            report = partial(subprocess.run, command, check=True, capture_output=True)
            yield f"retroarg report: {size}", seconds(report), None, None
        write_gtf(f"{prefix}.gtf", 20_000)
        yield "read_genes: GTF of 640,000 lines", seconds(partial(read_genes, f"{prefix}.gtf"), 1), None, None


if __name__ == "__main__":
    for name, ours, peer, theirs in measure():
        print(f"{name}: {ours:.2f} s" + (f" ({peer}: {theirs:.2f} s)" if peer else ""))
