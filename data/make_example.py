"""Cut the example from the 1000 Genomes files, and plant its traits: `python data/make_example.py`."""

import gzip
from pathlib import Path

import numpy as np
import polars as pl
from cyvcf2 import VCF, Writer

import allel_retroarg as ra

HERE = Path(__file__).parent
SEED = 1
FREQUENCY = (0.03, 0.05)
CENTRE = (1_500_000, 3_500_000)
LARGEST_R2 = 0.35  # with any array marker, so that no single marker stands in for the variant
SEQUENCED = "20:2200000-3600000"
FLANK = 50_000
PENETRANCE = np.array([0.2, 0.95, 0.95])
HEADER = """##fileformat=VCFv4.2
##source=1000 Genomes Project phase 3, Omni array sites, phase removed
##contig=<ID=20,assembly=b37,length=63025520>
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"""


def choose_variant(haplotypes: np.ndarray, pos: np.ndarray, typed: np.ndarray) -> int:
    """Of the untyped variants that fit, the one that is most like a founder mutation. No trait is drawn yet."""
    copies, frequency = haplotypes.sum(axis=2), haplotypes.mean(axis=(1, 2))
    fits = (frequency > FREQUENCY[0]) & (frequency < FREQUENCY[1]) & (pos > CENTRE[0]) & (pos < CENTRE[1])
    candidates = np.flatnonzero(fits & ~typed)
    r2 = np.corrcoef(copies[candidates], copies[typed])[: len(candidates), len(candidates) :] ** 2

    def sharing(row: int) -> float:
        carriers = haplotypes[typed & (abs(pos - pos[row]) < FLANK)][:, haplotypes[row] == 1]
        return np.unique(carriers, axis=1, return_counts=True)[1].max() / carriers.shape[1]

    return int(max(candidates[r2.max(axis=1) < LARGEST_R2], key=sharing))


def write_sequence(source: Path) -> None:
    """The shortlist's own variants around the peak."""
    study = ra.read_study(HERE / "example.vcf.gz", pheno=HERE / "example.pheno.tsv", map=HERE / "example.map.gz")
    listed = ra.scan(study, seed=SEED).carriers.filter(peak=1).drop_nulls("sequence_rank")["sample"].to_list()
    vcf = VCF(source / "eur503.chr20_1-4Mb.vcf.gz", samples=listed)
    header = HEADER.replace("Omni array sites, ", "") + "\t".join(vcf.samples) + "\n"
    writer = Writer.from_string(str(HERE / "example.sequence.vcf.gz"), header, mode="wz")
    for record in vcf(SEQUENCED):
        if (alleles := np.sort(record.genotype.array()[:, :2])).any():
            site = ["20", str(record.POS), record.ID or ".", record.REF, ",".join(record.ALT), ".", "PASS", ".", "GT"]
            writer.write_record(writer.variant_from_string("\t".join([*site, *(f"{a}/{b}" for a, b in alleles)])))
    writer.close()


def main(source: Path) -> None:
    rng = np.random.default_rng(SEED)
    vcf = VCF(source / "eur503.chr20_1-4Mb.vcf.gz")
    records = [record for record in vcf if record.is_snp and len(record.ALT) == 1]
    pos = np.array([record.POS for record in records])
    haplotypes = np.array([record.genotype.array()[:, :2] for record in records])
    copies = haplotypes.sum(axis=2)
    typed = np.isin(pos, np.loadtxt(source / "omni_array_positions.txt")) & (copies.std(axis=1) > 0)
    hidden = choose_variant(haplotypes, pos, typed)

    writer = Writer.from_string(str(HERE / "example.vcf.gz"), HEADER + "\t".join(vcf.samples) + "\n", mode="wz")
    for row in np.flatnonzero(typed):
        record, calls = records[row], np.array(["0/0", "0/1", "1/1"])[copies[row]]
        fields = ["20", str(record.POS), record.ID or ".", record.REF, record.ALT[0], ".", "PASS", ".", "GT", *calls]
        writer.write_record(writer.variant_from_string("\t".join(fields)))
    writer.close()

    people = len(vcf.samples)
    status = (rng.random(people) < PENETRANCE[copies[hidden]]).astype(int)
    covariates = {"age": rng.integers(30, 80, people), "batch": rng.choice(["A", "B", "C"], people)}
    sheet = pl.DataFrame({"sample": vcf.samples, "status": status, **covariates})
    sheet.write_csv(HERE / "example.pheno.tsv", separator="\t")
    level = 1.8 * copies[hidden] + rng.normal(size=people)
    severity = np.array(["mild", "moderate", "severe"])[np.digitize(level, [0, 1.2])]
    traits = pl.DataFrame({"sample": vcf.samples, "level": level.round(3), "severity": severity})
    traits.write_csv(HERE / "example.traits.tsv", separator="\t")

    header, *lines = gzip.decompress((source / "chr20.b37.gmap.gz").read_bytes()).decode().splitlines(keepends=True)
    inside = [line for line in lines if 950_000 <= int(line.split()[0]) <= 4_050_000]
    (HERE / "example.map.gz").write_bytes(gzip.compress("".join([header, *inside]).encode(), mtime=0))
    write_sequence(source)
    print(f"{records[hidden].ID} at 20:{pos[hidden]}, frequency {copies[hidden].mean() / 2:.3f}")
    print(f"{typed.sum()} markers, {status.sum()} cases, {(copies[hidden] > 0).sum()} carriers")


if __name__ == "__main__":
    main(Path(__file__).parents[1] / "tests/data/kg_chr20")
