"""Power and location accuracy of `allel_retroarg.scan` and its peers on power.py's studies.

Every peer gets the TRUE phase. A peer proposes sets of chromosomes (clades, IBD clusters,
haplotypes) without seeing the phenotype. Each set is tested as a marker, with the trend test
and the max(T) shuffles of `power.single_marker`. The location is the middle of the best set.

    python -m tests.benchmarks.peers --replicates 40 --log results.jsonl
    python -m tests.benchmarks.peers --tools retroarg hap_ibd --hap-ibd hap-ibd.jar --log results.jsonl
    python -m tests.benchmarks.peers --tools retroarg arg_needle --replicates 15 --scenarios rare

The ARG peers need `pip install threads-arg arg-needle`. For hap_ibd, needs
Java and the jar from github.com/browning-lab/hap-ibd. Runs on one thread. Studies that are
already in the log are not run again, so delete it when a tool changes.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import allel
import numpy as np
import polars as pl
import tskit
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import binomtest
from threadpoolctl import threadpool_limits

import allel_retroarg
from tests.benchmarks import power

MIN_COPIES = 5  # rarer sets cannot reach significance
WINDOWS, LONG_WINDOWS = (5, 10, 20, 40), (20, 40, 80, 160)  # SNPs
IBD_LENGTHS, IBD_WINDOW, IBD_STEP = (0.5, 1.0, 2.0), 250_000, 50_000  # cM, bp, bp
REFERENCE = "retroarg"

Candidate = tuple[bytes, float]  # chromosomes as little-endian bits, and a bp where they are a set
Finding = tuple[float, float]  # region-wide p-value and estimated bp


@dataclass(frozen=True)
class Study:
    seed: int
    pairs: np.ndarray
    pos: np.ndarray
    cm: np.ndarray
    y: np.ndarray

    @property
    def haplotypes(self) -> np.ndarray:
        """(markers, chromosomes); person i has chromosomes 2i and 2i + 1."""
        return self.pairs.reshape(len(self.pos), -1)


@dataclass(frozen=True)
class Outcome:
    scenario: str
    tool: str
    seed: int
    p_value: float
    error_kb: float
    cpu_seconds: float


def max_t(candidates: Iterable[Candidate], study: Study) -> Finding:
    """Trend test of each distinct set, corrected by the highest statistic of each shuffle."""
    places: dict[bytes, list[float]] = defaultdict(list)
    for members, bp in candidates:
        places[members].append(bp)
    if not places:
        return 1.0, float(study.pos.mean())
    y, sets = study.y, list(places)
    shuffles = np.random.default_rng([study.seed, 2]).permuted(np.tile(y, (power.PERMUTATIONS, 1)), axis=1)
    labels = ((np.vstack([y, shuffles]) - y.mean()) / y.std()).astype(np.float32).T
    packed = np.frombuffer(b"".join(sets), np.uint8).reshape(len(sets), -1)
    observed, maxima = np.empty(len(sets)), np.zeros(labels.shape[1])
    for first in range(0, len(sets), 1024):
        bits = np.unpackbits(packed[first : first + 1024], axis=1, count=2 * len(y), bitorder="little")
        dosage = (bits[:, ::2] + bits[:, 1::2]).astype(np.float32)
        squares = np.einsum("ij,ij->i", dosage, dosage) - dosage.sum(axis=1, dtype=np.float64) ** 2 / len(y)
        chi2 = (dosage @ labels) ** 2 / np.maximum(squares, 1e-3).astype(np.float32)[:, None]
        observed[first : first + 1024] = chi2[:, 0]
        maxima = np.maximum(maxima, chi2.max(axis=0))
    tied = maxima[0] * (1 - 1e-6)
    best = [bp for index in np.flatnonzero(observed >= tied) for bp in places[sets[index]]]
    return float(np.mean(maxima >= tied)), float(np.median(best))


def classes(labels: np.ndarray, bp: float) -> Iterator[Candidate]:
    """One set for each label that enough chromosomes share."""
    shared = np.flatnonzero(np.bincount(labels) >= MIN_COPIES)
    for members in np.packbits(labels == shared[:, None], axis=1, bitorder="little"):
        yield members.tobytes(), bp


def clades(trees: tskit.TreeSequence, offset: int, study: Study) -> Iterator[Candidate]:
    """Every clade of the local tree at each marker; both ARG tools change tree once a marker at most."""
    count, tree = trees.num_samples, trees.first()
    leaves = {int(node): 1 << index for index, node in enumerate(trees.samples())}
    for bp in study.pos:
        tree.seek(bp - offset)
        below, nodes = dict(leaves), tree.postorder()
        for node, parent in zip(nodes.tolist(), tree.parent_array[nodes].tolist(), strict=True):
            members = below[node]
            below[parent] = below.get(parent, 0) | members
            if MIN_COPIES <= members.bit_count() <= count - MIN_COPIES:
                yield members.to_bytes((count + 7) // 8, "little"), bp


def write_table(path: Path, rows: Iterable[Iterable[object]]) -> str:
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return str(path)


def write_plink_map(path: Path, study: Study) -> str:
    return write_table(path, ((1, f"s{bp}", f"{cm:.8f}", bp) for bp, cm in zip(study.pos, study.cm, strict=True)))


def retroarg(study: Study, phased: bool) -> Finding:
    g = allel.GenotypeArray(study.pairs if phased else np.sort(study.pairs, axis=2))
    result = allel_retroarg.scan(
        g, study.pos, study.y, cm=study.cm, phased=phased, permutations=power.PERMUTATIONS, seed=study.seed, threads=1
    )
    return result.p_value, result.peaks.sort("lod", descending=True)["pos"][0]


def single_marker(study: Study) -> Finding:
    return power.single_marker(study.pairs, study.pos, study.y, study.seed)[:2]


def windows(study: Study, widths: tuple[int, ...]) -> Finding:
    """Each distinct haplotype of each window, sliding by one SNP."""

    def haplotypes() -> Iterator[Candidate]:
        alleles = study.haplotypes
        for first in range(len(alleles) - min(widths) + 1):
            labels, done = np.zeros(alleles.shape[1], np.int64), first
            for end in (first + width for width in widths if first + width <= len(alleles)):
                for start in range(done, end, 40):  # 40 alleles and a label fit in 64 bits
                    block = alleles[start : min(start + 40, end)]
                    codes = labels << 40 | (1 << np.arange(len(block))) @ block
                    labels = np.unique(codes, return_inverse=True)[1]
                done = end
                yield from classes(labels, (study.pos[first] + study.pos[end - 1]) / 2)

    return max_t(haplotypes(), study)


def hap_ibd(study: Study, jar: Path) -> Finding:
    """As DASH's connected components: chromosomes linked by IBD segments that span a window."""
    header = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *range(len(study.y))]
    calls = np.array(["0|0", "0|1", "1|0", "1|1"], object)[2 * study.pairs[..., 0] + study.pairs[..., 1]]
    records = ([1, bp, ".", "A", "C", ".", ".", ".", "GT", *row] for bp, row in zip(study.pos, calls, strict=True))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        options = {
            "gt": write_table(folder / "in.vcf", [["##fileformat=VCFv4.2"], header, *records]),
            "map": write_plink_map(folder / "in.map", study),
            "out": folder / "out",
            "min-seed": min(IBD_LENGTHS),
            "min-output": min(IBD_LENGTHS),
            "min-extend": 0.2,
            "min-markers": 50,
            "nthreads": 1,
        }
        java = ["java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-jar", str(jar)]
        subprocess.run(java + [f"{key}={value}" for key, value in options.items()], check=True, capture_output=True)
        found = [
            pl.read_csv(folder / f"out.{kind}.gz", separator="\t", has_header=False, raise_if_empty=False).to_numpy()
            for kind in ("ibd", "hbd")
        ]
    one, side, other, other_side, _, start, end, length = np.vstack([part.reshape(-1, 8) for part in found]).T
    links = np.array([2 * one + side - 1, 2 * other + other_side - 1], np.int32)

    def clusters() -> Iterator[Candidate]:
        for left in range(study.pos[0], study.pos[-1] - IBD_WINDOW, IBD_STEP):
            spanning = np.flatnonzero((start <= left) & (end >= left + IBD_WINDOW))
            for shortest in IBD_LENGTHS:
                rows, columns = links[:, spanning[length[spanning] >= shortest]]
                graph = coo_array((np.ones(len(rows)), (rows, columns)), shape=(2 * len(study.y),) * 2)
                yield from classes(connected_components(graph, directed=False)[1], left + IBD_WINDOW / 2)

    return max_t(clusters(), study)


def threads(study: Study) -> Finding:
    """Threads in array mode with its command line's defaults, given the true demography."""
    import arg_needle_lib
    import pgenlib
    from threads_arg.convert import threads_convert
    from threads_arg.infer import threads_infer

    generations = np.r_[0:250:10, 250, 1200, 2000]
    sizes = 2 * power.demography(study.seed % 2 == 0).debug().population_size_trajectory(generations + 1e-6)[:, 0]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shape = len(study.y), len(study.pos)
        with pgenlib.PgenWriter(bytes(folder / "in.pgen"), *shape, False, hardcall_phase_present=True) as out:
            out.append_alleles_batch(np.ascontiguousarray(study.haplotypes, np.int32), all_phased=True)
        write_table(folder / "in.pvar", ((1, bp, f"s{bp}", "A", "C") for bp in study.pos))
        genetic = [("pos", "chr", "cM"), *((bp, 1, cm) for bp, cm in zip(study.pos, study.cm, strict=True))]
        threads_infer(
            pgen=str(folder / "in.pgen"),
            map=write_table(folder / "in.map", genetic),
            demography=write_table(folder / "in.demo", zip(generations, sizes, strict=True)),
            out=str(folder / "out.threads"),
            mode="array",
            mutation_rate=1.4e-8,
            query_interval=0.01,
            match_group_interval=0.5,
            num_threads=1,
            fit_to_data=False,
            save_metadata=False,
            recombination_rate=None,
            allele_ages=None,
            region=None,
            max_sample_batch_size=None,
        )
        threads_convert(str(folder / "out.threads"), str(folder / "out.argn"), None)
        arg = arg_needle_lib.deserialize_arg(str(folder / "out.argn"))
    return max_t(clades(arg_needle_lib.arg_to_tskit(arg), arg.offset, study), study)


def arg_needle(study: Study) -> Finding:
    """ARG-Needle in array mode with its defaults. Normalising changes times, not clades, so is skipped."""
    import arg_needle as needle
    import arg_needle_lib

    parser = argparse.ArgumentParser()
    needle.add_default_arg_building_arguments(parser)
    options = parser.parse_args(["--num_snp_samples", str(2 * len(study.y))])
    np.random.seed(study.seed)  # ARG-Needle draws from NumPy's global state  # noqa: NPY002
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = zip(study.pos, study.haplotypes.tolist(), strict=True)
        (folder / "in.hap").write_text("".join(f"1 s{bp} {bp} 0 1 {' '.join(map(str, row))}\n" for bp, row in rows))
        people = ((f"p{index}", f"p{index}", 0) for index in range(len(study.y)))
        write_table(folder / "in.samples", [("ID_1", "ID_2", "missing"), (0, 0, 0), *people])
        arg, _ = needle.build_arg(options, str(folder / "in"), write_plink_map(folder / "in.map", study))
    return max_t(clades(arg_needle_lib.arg_to_tskit(arg), arg.offset, study), study)


def toolbox(jar: Path) -> dict[str, Callable[[Study], Finding]]:
    return {
        "retroarg": partial(retroarg, phased=False),
        "retroarg_phased": partial(retroarg, phased=True),
        "single_marker": single_marker,
        "windows": partial(windows, widths=WINDOWS),
        "long_windows": partial(windows, widths=LONG_WINDOWS),
        "hap_ibd": partial(hap_ibd, jar=jar),
        "threads": threads,
        "arg_needle": arg_needle,
    }


def measure(scenario: str, tool: str, seed: int, run: Callable[[Study], Finding]) -> Outcome:
    pairs, pos, cm, y, causal = power.draw_study(seed, power.SCENARIOS[scenario])
    began = sum(os.times()[:4])  # user and system time, with child processes
    p_value, estimate = run(Study(seed, pairs, pos, cm, y))
    seconds = sum(os.times()[:4]) - began
    return Outcome(scenario, tool, seed, float(p_value), float(abs(estimate - causal)) / 1e3, round(seconds, 2))


def summarise(outcomes: list[Outcome], reference: list[Outcome]) -> dict[str, float]:
    """One tool's figures, and an exact McNemar test against the reference on the same seeds."""
    p_values = np.array([outcome.p_value for outcome in outcomes])
    found = p_values <= power.ALPHA
    figures = {
        "studies": len(outcomes),
        "power": found.mean(),
        "power_05": np.mean(p_values <= 0.05),
        "median_error_kb": np.median([outcome.error_kb for outcome in outcomes]),
        "median_cpu_seconds": np.median([outcome.cpu_seconds for outcome in outcomes]),
    }
    if reference:
        ours = np.array([outcome.p_value <= power.ALPHA for outcome in reference])
        won, lost = int(np.sum(found & ~ours)), int(np.sum(ours & ~found))
        mcnemar = binomtest(won, won + lost).pvalue if won + lost else 1.0
        figures |= {"only_this": won, f"only_{REFERENCE}": lost, "mcnemar_p": mcnemar}
    return {key: round(value, 4) for key, value in figures.items()}


def main() -> None:
    names = list(toolbox(Path()))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scenarios", nargs="+", choices=power.SCENARIOS, default=["rare", "low"])
    parser.add_argument("--tools", nargs="+", choices=names, default=names[:5])
    parser.add_argument("--replicates", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=1001)
    parser.add_argument("--hap-ibd", type=Path, default=Path(__file__).with_name("hap-ibd.jar"), help="the jar")
    parser.add_argument("--log", type=Path, help="a line of JSON for each study and tool; read to resume")
    arguments = parser.parse_args()
    if "hap_ibd" in arguments.tools and not arguments.hap_ibd.exists():
        parser.error(f"{arguments.hap_ibd} is missing: give --hap-ibd, or leave hap_ibd out of --tools")
    threadpool_limits(1)
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the ARG tools' C++ code prints to standard output
    tools, log = toolbox(arguments.hap_ibd), arguments.log
    logged = [Outcome(**json.loads(line)) for line in log.read_text().splitlines()] if log and log.exists() else []
    done = {(outcome.scenario, outcome.tool, outcome.seed): outcome for outcome in logged}
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.replicates)
    for scenario in arguments.scenarios:
        reference: list[Outcome] = []
        for tool in sorted(arguments.tools, key=names.index):
            for seed in (seed for seed in seeds if (scenario, tool, seed) not in done):
                done[scenario, tool, seed] = outcome = measure(scenario, tool, seed, tools[tool])
                if log:
                    with log.open("a") as lines:
                        print(json.dumps(asdict(outcome)), file=lines)
            outcomes = [done[scenario, tool, seed] for seed in seeds]
            figures = summarise(outcomes, reference)
            print(json.dumps({"scenario": scenario, "tool": tool, **figures}), file=results, flush=True)
            if tool == REFERENCE:
                reference = outcomes


if __name__ == "__main__":
    main()
