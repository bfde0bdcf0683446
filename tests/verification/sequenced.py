"""Real genotypes from the array to the variant: a trait on a hidden variant, and whoever is then sequenced."""

from dataclasses import dataclass
from functools import cache

import cyvcf2
import numpy as np
import polars as pl

import allel_retroarg as ra
from tests.support import KG

RISKS = ((0.2, 0.9), (0.1, 0.8), (0.2, 0.95), (0.05, 0.6))  # without the variant and with it, by seed
STRANGERS = 153  # of the 503, when there is a panel


@cache
def everything():
    """All two-allele variants as a callset, their cM, and which of them are on the array."""
    file = cyvcf2.VCF(KG / "eur503.chr20_1-4Mb.vcf.gz")
    rows = [(v.POS, v.REF, v.ALT[0], v.genotype.array()[:, :2].astype(np.int8)) for v in file if len(v.ALT) == 1]
    pos, ref, alt, calls = map(np.array, zip(*rows, strict=True))
    callset = {"variants/POS": pos, "variants/REF": ref.astype(object), "variants/ALT": alt.astype(object)}
    callset |= {
        "variants/CHROM": np.full(len(pos), "20"),
        "calldata/GT": np.sort(calls),
        "samples": np.array(file.samples),
    }
    human = np.loadtxt(KG / "chr20.b37.gmap.gz", skiprows=1)
    typed = np.isin(pos, np.loadtxt(KG / "omni_array_positions.txt"))
    return callset, np.interp(pos, human[:, 0], human[:, 2]), typed


def cut(rows, people):
    """A callset of some variants and people."""
    whole = everything()[0]
    part = {name: values[rows] for name, values in whole.items() if name.startswith("variants")}
    return part | {"calldata/GT": whole["calldata/GT"][:, people][rows], "samples": whole["samples"][people]}


@dataclass(frozen=True)
class Mapped:
    """A scan of the array, the row of the `hidden` variant, and the people who were kept out as `strangers`."""

    result: ra.ScanResult
    hidden: int
    strangers: np.ndarray

    def files(self, budget=20, absent=False, missing=0.0):
        """The sequence of the first of the shortlist and that of the strangers, as arguments of `candidates`."""
        whole = everything()[0]
        rows = (np.arange(len(whole["variants/POS"])) != self.hidden) | (not absent)
        listed = self.result.carriers.filter(pl.col("sequence_rank") <= budget, peak=1)["sample"].to_list()
        sequence = cut(rows, np.isin(whole["samples"], listed)) if listed else None
        if sequence and missing:
            calls = sequence["calldata/GT"]
            calls[np.random.default_rng(self.hidden).random(calls.shape[:2]) < missing] = -1
        return {"sequence": sequence, "panel": cut(rows, self.strangers) if len(self.strangers) else None}

    def is_hidden(self, table):
        """bool (rows,), of a table of variants."""
        keys = [everything()[0][f"variants/{name}"][self.hidden] for name in ("POS", "REF", "ALT")]
        return ((table["pos"] == keys[0]) & (table["ref"] == keys[1]) & (table["alt"] == keys[2])).to_numpy()


def mapped(seed, panel=False):
    """A trait on an untyped variant of frequency 2.5-5%; None unless the scan is significant."""
    (whole, cm, typed), rng = everything(), np.random.default_rng([seed, 7])
    pos, calls = whole["variants/POS"], whole["calldata/GT"]
    frequency = calls.sum(axis=(1, 2)) / (2 * calls.shape[1])
    hidden = rng.choice(np.flatnonzero(~typed & (frequency > 0.025) & (frequency < 0.05) & (abs(pos - 2.5e6) < 1.3e6)))
    strangers, people = map(np.sort, np.split(rng.permutation(calls.shape[1]), [STRANGERS * panel]))
    y = rng.random(len(people)) < np.array(RISKS[seed % len(RISKS)])[calls[hidden, people].max(axis=1)]
    array = cut(typed, people)
    alleles = np.column_stack([array["variants/REF"], array["variants/ALT"]]).tolist()
    names = {"chrom": "20", "samples": array["samples"], "alleles": alleles}
    result = ra.scan(array["calldata/GT"], pos[typed], y, cm=cm[typed], permutations=199, seed=seed, threads=1, **names)
    return (
        Mapped(result, hidden, strangers) if result.p_value <= 0.05 and result.carriers["sequence_rank"].max() else None
    )
