"""Write the breed example: `python -m data.make_breed`, from the top of a clone. Needs msprime.

It is the first study of the `litters` scenario of tests/benchmarks/confounded.py with a mutation on chromosome 1.
"""

import gzip
from pathlib import Path

import numpy as np

from tests.benchmarks import confounded

HERE = Path(__file__).parent

study = confounded.draw_study(1, "litters", True, confounded.base())
kept = np.arange(len(study.pos)) % np.where(study.chrom == 1, 3, 2) == 0
dogs = [f"dog{number:03}" for number in np.random.default_rng(1).permutation(len(study.y)) + 1]
lines = [
    "##fileformat=VCFv4.2",
    *(f"##contig=<ID={chrom},length={confounded.LENGTH}>" for chrom in np.unique(study.chrom)),
]
lines.append('##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">')
lines.append("\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *sorted(dogs)]))
calls = np.array(["0/0", "0/1", "1/1"])[study.copies[kept][:, np.argsort(dogs)]]
for chrom, pos, row in zip(study.chrom[kept], study.pos[kept], calls, strict=True):
    lines.append("\t".join([f"{chrom}\t{pos}\t.\tA\tG\t.\t.\t.\tGT", *row]))
(HERE / "breed.vcf.gz").write_bytes(gzip.compress("\n".join([*lines, ""]).encode(), mtime=0))
rows = sorted(f"{dog}\t{'affected' if case else 'unaffected'}\n" for dog, case in zip(dogs, study.y, strict=True))
(HERE / "breed.pheno.tsv").write_text("dog\tstatus\n" + "".join(rows))
print(f"The mutation is at 1:{study.locus:,}.")
