"""Cut, corrupt and reorder each input at random: `python -m tests.readers.fuzz FOLDER SEED ROUNDS [NAME]`.

It runs in a process of its own, so that a crash of the interpreter fails a test instead of ending them all.
"""

import gzip
import random
import shutil
import sys
from importlib import import_module
from pathlib import Path

import allel_retroarg as ra
from tests.readers.naive import bgzf, letters, tool, toy, vcf_text, write

JUNK = [
    b"\t",
    b" ",
    b"\n",
    b"\r",
    b",",
    b";",
    b'"',
    b"#",
    b"-",
    b".",
    b"0",
    b"9" * 25,
    b"NA",
    b"e",
    b"\0",
    b"\xff",
    b"|",
]
JUNK += [b"nan", b"inf", b"1e999", b":", b"/", b"\n\n", "²".encode()]


def cut(data, rng):
    return data[: rng.randrange(len(data))]


def corrupt(data, rng):
    for _ in range(rng.randint(1, 3)):
        at, new = rng.randrange(len(data) + 1), rng.choice([rng.choice(JUNK), rng.choice(JUNK), rng.randbytes(1), b""])
        data = data[:at] + new + data[at + rng.choice([0, 1, len(new), len(new), 7]) :]
    return data


def reorder(data, rng):
    lines = data.splitlines(keepends=True)
    if rng.random() < 0.5:
        return b"".join(rng.sample(lines, len(lines)))
    lines.insert(rng.randrange(len(lines)), lines.pop(rng.randrange(len(lines))))
    return b"".join(lines)


def cases(folder):
    """(the file to damage, the arguments of read_study, whether every cut must be noticed)."""
    data = toy(contigs=("1", "X"), step=100_000)
    sheet, bed = write(folder / "sheet.tsv", data.sheet_text()), data.bed(folder / "b.bed")
    for path in (data.vcf(folder / "v.vcf.gz"), data.bcf(folder / "c.bcf"), data.vcf(folder / "v.vcf")):
        yield path, {"genotypes": path, "pheno": sheet}, path.suffix != ".vcf"
    path = write(folder / "g.vcf.gz", gzip.compress(data.text().encode()))
    yield path, {"genotypes": path, "pheno": sheet}, True
    path = write(folder / "raw.bcf", gzip.decompress((folder / "c.bcf").read_bytes()))
    yield path, {"genotypes": path, "pheno": sheet}, False
    rich = [record.replace("GT ", "GT:DP ").replace("/1", "/1:9") for record in data.records()]
    path = write(folder / "rich.vcf", vcf_text(data.samples, rich, "##FORMAT=<ID=DP,Type=Integer>\n"))
    for least in (0, 5):
        yield path, {"genotypes": path, "pheno": sheet, "min_dp": least}, False
    if shutil.which("bcftools"):
        for path in (data.vcf(folder / "i.vcf.gz"), data.bcf(folder / "i.bcf")):
            tool("bcftools", "index", path)
            for target in (path, Path(f"{path}.csi")):
                yield target, {"genotypes": path, "pheno": sheet, "region": "1:300000-", "kinship": False}, True
    pgen, ped = data.pgen(folder / "p.pgen"), data.ped(folder / "t.ped")
    for main, suffixes in ((bed, ".bed .bim .fam"), (pgen, ".pgen .pvar .psam"), (ped, ".ped .map")):
        for suffix in suffixes.split():
            yield main.with_suffix(suffix), {"genotypes": main, "pheno": sheet}, suffix != ".ped"
    phased = data.vcf(folder / "phased.vcf", "|")
    if shutil.which("plink2"):
        tool("plink2", "--vcf", phased, "--make-pgen", "--memory", 640, "--out", folder / "q")
        yield folder / "q.pgen", {"genotypes": folder / "q.pgen", "pheno": sheet}, True
        tool("plink2", "--vcf", phased, "--export", "bgen-1.2", "--memory", 640, "--out", folder / "o")
        for name in ("o.bgen", "o.sample"):
            yield folder / name, {"genotypes": folder / "o.bgen", "pheno": sheet}, name == "o.bgen"
    store = data.vcz(folder / "z.vcz")
    for name in ("call_genotype/1.0.0", "call_genotype/.zarray", "variant_position/0"):
        yield store / name, {"genotypes": store, "pheno": sheet}, True
    yield sheet, {"genotypes": bed, "pheno": sheet}, False
    rows = [f'"{name}";{k},5;{"abc"[k % 3]};{"MF"[k % 2]}\n' for k, name in enumerate(data.samples)]
    path = write(folder / "sheet.csv", "Title\nid;level;site;sex\n" + "".join(rows))
    yield path, {"genotypes": bed, "pheno": path, "covariates": "site"}, False
    for name, header, row in (
        ("hapmap", "Chromosome\tPosition(bp)\tRate(cM/Mb)\tMap(cM)\n", "chr1\t{0}00000\t1.5\t{0}.5\n"),
        ("plink", "", "1 . 0.0{0} {0}000000\n"),
        ("pyrho", "", "{0}00000 {0}90000 1e-8\n"),
    ):
        path = write(folder / f"{name}.txt", header + "".join(map(row.format, range(1, 10))))
        yield path, {"genotypes": bed, "map": path, "region": "1"}, False
    for option, text in (("regions_file", "1\t0\t900000\nX\t5\t700000\n"), ("keep", "\n".join(data.fam()[:15]))):
        path = write(folder / option, text)
        yield path, {"genotypes": bed, option: path}, False


def outcome(arguments):
    study = ra.read_study(**arguments)
    return study.samples, study.markers["pos"].to_list(), letters(study.markers, study.genotypes)


def main(folder, seed, rounds, only=""):
    refused = total = 0
    import_module("allel_retroarg.readers.genotypes.vcf_checks").INDEXED_FROM = 0
    for path, arguments, cuts_show in cases(folder):
        if only not in str(path):
            continue
        original, expected = path.read_bytes(), outcome(arguments)
        for trial in range(rounds):
            rng, damage = random.Random(f"{seed} {path.name} {trial}"), (cut, corrupt, reorder, corrupt)[trial % 4]
            print(path.name, damage.__name__, trial, flush=True)
            # Damage from before compression, which no CRC shows. Such a BCF could not have been indexed,
            # and such an index is never written.
            inside = (
                trial % 4 == 3
                and original.startswith(b"\x1f\x8b\x08\x04")
                and not path.name.endswith(("i.bcf", ".csi"))
            )
            damaged = bgzf(damage(gzip.decompress(original), rng)) if inside else damage(original, rng)
            write(path, damaged)
            total += 1
            try:
                found = outcome(arguments)
            except ra.RetroargError:
                refused += 1
                continue
            # Plain text that is cut between two lines is a whole, shorter file.
            if damage is cut and (cuts_show or (path.suffix == ".vcf" and not damaged.endswith(b"\n"))):
                assert found == expected, "a cut file gave another study"
        write(path, original)
    print(f"{refused} of {total} refused")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), *sys.argv[4:])
