"""Results and genes made by hand, with the documented columns."""

import math

import numpy as np
import polars as pl

from allel_retroarg.engine.result import ScanResult

AWKWARD_IDS = [
    "007", "NA", "=1+1", "'=1+1", "1e5", "+A1", "@home", "-9", "a\tb", 'say "x"', "two\nlines", "<b>bold</b>", "Søren",
    "$x^{$", " padded ", "", "null", "患者1", "a;b=c", "#1",
]  # fmt: skip


def make_result(
    contigs=("chr20",),
    positions=300,
    markers=400,
    length=3_000_000,
    people=200,
    permutations=199,
    peaks=1,
    height=9.0,
    method="founder",
    trait="binary",
    ids=(),
    related=False,
):
    """A scan with a bump at each of `peaks` places, dealt round the contigs."""
    rng = np.random.default_rng(1)
    knots = np.linspace(1, 1_000_000 + length, 200)
    knots_cm = np.cumsum(rng.gamma(0.25, 4, 200)) * (knots[1] - knots[0]) / 1e6
    maxima, single_maxima = rng.gumbel(0.7, 0.4, permutations), rng.gumbel(10, 2, permutations)
    loci = [
        (contigs[(7 * k + len(contigs) // 3) % len(contigs)], 1_000_000 + int(length * ((0.45 + 0.31 * k) % 1)))
        for k in range(peaks)
    ]

    def places(count):
        pos = np.tile(1_000_000 + (np.arange(count) + 0.5) * length // count, len(contigs)).astype(np.int64)
        chrom = np.repeat(contigs, count)
        bumps = (np.exp(-np.abs(pos - at) / 2.5e5) * (chrom == name) * 0.85**k for k, (name, at) in enumerate(loci))
        return {"chrom": chrom, "pos": pos, "cm": np.interp(pos, knots, knots_cm)}, sum(bumps, np.zeros(len(pos)))

    def p_values(scores, null, asymptotic):
        adjusted = (1 + permutations - np.searchsorted(np.sort(null), scores)) / (permutations + 1)
        pointwise = np.maximum(np.ceil(asymptotic * (permutations + 1)), 1) / (permutations + 1)
        columns = {"p_pointwise": pointwise, "p_adjusted": adjusted}
        return {name: pl.Series(p if permutations else p * np.nan).fill_nan(None) for name, p in columns.items()}

    where, bump = places(positions)
    noise = np.convolve(rng.normal(size=len(bump) + 8), np.ones(9) / 3, "valid")
    lod = height * bump + 0.3 * noise - 0.3
    tail = np.vectorize(math.erfc, otypes=[float])
    table = pl.DataFrame(where | {"lod": lod} | p_values(lod, maxima, tail((lod + 0.3) / 0.3 / 2**0.5) / 2))
    if method in ("lod", "plod"):
        table = table.with_columns(null_mean=0.2 * noise - 0.3, null_sd=pl.lit(0.3))

    where, bump = places(markers)
    chi2 = rng.normal(bump * rng.random(len(bump)) ** 2 * (2 * abs(height)) ** 0.5) ** 2
    p = tail(np.sqrt(chi2 / 2))
    names = {"id": [f"rs{k}" if k % 7 else None for k in range(len(p))], "allele": rng.choice(list("ACGT-"), len(p))}
    single = pl.DataFrame(where | names | {"chi2": chi2, "p_asymptotic": p} | p_values(chi2, single_maxima, p))

    rows, carriers, founders = [], [], []
    for number, (name, at) in enumerate(loci, 1):
        top = table.filter(chrom=name).sort((pl.col("pos") - at).abs()).row(0, named=True)
        at = top["pos"]
        ends = {"ci_start": at - 120_000, "ci_end": at + 90_000}
        ends |= {f"{end}_cm": float(np.interp(pos, knots, knots_cm)) for end, pos in ends.items()}
        rows.append({"peak": number} | top | ends | {"at_edge": number == 2, "top_pos": at})
        if method == "founder":
            estimates = {"frequency_cases": 0.11, "frequency_controls": 0.02, "odds_ratio": 6.2}
            estimates = estimates if trait == "binary" else dict.fromkeys(estimates)
            for key, value in (estimates | {"frequency": 0.065, "effect": 1.82, "age": 143.0}).items():
                rows[-1] |= {key: value, f"{key}_low": value and 0.6 * value, f"{key}_high": value and 1.5 * value}
            rows[-1] |= {"mode": "additive", "mode_probability": 0.81}
            carriers.append(_carriers(rng, number, at, people, trait, ids))
            sites = single.filter(pl.col("chrom") == name, (pl.col("pos") - at).abs() < 500_000)
            founders.append(
                sites.select(pl.lit(number, pl.Int64).alias("peak"), "chrom", "pos", "cm", "id", "allele").with_columns(
                    other_allele=pl.lit("N"),
                    allele_frequency=rng.random(sites.height),
                    confidence=rng.random(sites.height) ** 0.05,
                    sharing=(-(pl.col("pos") - at).abs() / 5e5).exp(),
                )
            )
    binary = trait == "binary"
    peak_frame = pl.DataFrame(rows, schema_overrides={"p_adjusted": pl.Float64, "p_pointwise": pl.Float64})
    return ScanResult(
        table=table,
        peaks=peak_frame,
        p_value=rows[0]["p_adjusted"] if permutations else math.nan,
        single_marker=single,
        carriers=pl.concat(carriers) if carriers else _carriers(rng, 1, 1, 9, trait, ()).clear(),
        founders=pl.concat(founders) if founders else pl.DataFrame(schema={"peak": pl.Int64, "allele": pl.String}),
        samples=pl.DataFrame(
            {"sample": [f"HG{k:05}" for k in range(people)], "phenotype": np.arange(people) < people // 2}
            | {"family": None, "closest_relative": rng.choice([0, 0.5], people)}
            | {f"pc{k}": rng.normal(size=people) for k in (1, 2, 3, 4)}
        ).cast({"phenotype": pl.Float64, "family": pl.Int64})
        if related
        else pl.DataFrame(),
        maxima=maxima,
        single_marker_maxima=single_maxima,
        settings={
            "method": method,
            "window": None if method == "founder" else 8,
            "model": None,
            "permutations": permutations,
            "seed": 2**63 - 5,
            "people": people,
            "cases": people // 2 if binary else None,
            "controls": people - people // 2 if binary else None,
            "trait_kind": trait,
            "covariates": 0,
            "strata": 0,
            "markers": single.height,
            "inflation": {"scan": 1.04 if permutations else None, "single_marker": 1.01} if len(contigs) > 1 else None,
        },
        audit={"summary": [["People", f"{people} matched by IID"]], "warnings": [], "inputs": []},
        contig_lengths=dict.fromkeys(contigs, length + 2_000_000),
    )


def _carriers(rng, peak, at, people, trait, ids):
    case = np.arange(people) < people // 2
    carries = (rng.random(people) < np.where(case, 0.22, 0.04)) | (np.arange(people) < len(ids))
    probability = np.where(carries, 1 - 0.3 * rng.random(people) ** 3, 0.01)
    copies = carries * (1 + (rng.random(people) < 0.1))
    start = np.maximum(at - 100_000 - rng.exponential(4e5, people), 1).astype(np.int64)
    end = (at + 80_000 + rng.exponential(4e5, people)).astype(np.int64)
    left, right = np.argmax(start * carries), np.argmax(carries / end)
    rank = np.cumsum(carries)
    return pl.DataFrame(
        {
            "peak": np.full(people, peak),
            "sample": [*ids, *(f"HG{k:05}" for k in range(len(ids), people))],
            "probability": probability,
            "copies": copies,
            "segment_start": pl.Series(start).set(pl.Series(~carries), None),
            "segment_end": pl.Series(end).set(pl.Series(~carries), None),
            "p0": 1 - probability,
            "p1": probability * (copies < 2),
            "p2": probability * (copies == 2),
            "probability_blind": probability * 0.9,
            "phenotype": case * 1.0 if trait == "binary" else rng.normal(carries * 1.0),
            "recombinant": ["left" if k == left else "right" if k == right else None for k in range(people)],
            "sequence_rank": pl.Series(rank).set(pl.Series(~carries | (rank > 6)), None),
        }
    )


def make_genes(count=40, chrom="20", length=3_000_000):
    rng = np.random.default_rng(2)
    start = np.sort(rng.integers(1_000_000, 1_000_000 + length, count))
    size = rng.lognormal(10.3, 1, count).astype(np.int64) + 2000
    exons = [np.linspace(first, first + span - 300, 5).astype(int) for first, span in zip(start, size, strict=True)]
    return pl.DataFrame(
        {
            "chrom": chrom,
            "start": start,
            "end": start + size,
            "name": [f"GENE{k}" for k in range(count)],
            "strand": rng.choice(["+", "-"], count),
            "coding": rng.random(count) < 0.7,
            "exon_starts": [list(map(int, firsts)) for firsts in exons],
            "exon_ends": [list(map(int, firsts + 300)) for firsts in exons],
        }
    )
