"""Genetic maps: the value, the files, and the choice of one for each contig."""

import gzip

import numpy as np
import pytest

import allel_retroarg as ra
from allel_retroarg.model.contigs import LAST_POSITION, parse_region
from allel_retroarg.readers.map_choice import read_map
from tests.readers.naive import toy, write
from tests.support import OUTSIDE, needs_outside

POS = [1_000_000, 2_000_000, 2_500_000, 4_500_000, 5_000_000]
RATE = [2.5, 0.0, 0.75, 1.5, 0.0]  # to the next point
CM = [0.0, 2.5, 2.5, 4.0, 4.75]


def lines(pattern, header="", count=5):
    points = zip(POS, [*POS[1:], 0], RATE, [0, *RATE], CM, [*CM[1:], 0], strict=False)
    return header + "".join(
        pattern.format(pos=pos, end=end, rate=rate, before=before, cm=cm, last=last, m=cm / 100, per_bp=rate / 1e8)
        + "\n"
        for pos, end, rate, before, cm, last in list(points)[:count]
    )


HAPMAP = "Chromosome\tPosition(bp)\tRate(cM/Mb)\tMap(cM)\n"
EAGLE = "chr position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n"
LAYOUTS = {
    "HapMap": lines("chr7\t{pos}\t{rate}\t{cm}", HAPMAP),
    "HapMap without a header": lines("chr7\t{pos}\t{rate}\t{cm}"),
    "HapMap with cM all 0": lines("chr7\t{pos}\t{rate}\t0", HAPMAP),
    "one grid for two contigs": lines("7 {pos} {rate} {cm}") + lines("8 {pos} {rate} {cm}"),
    "a header in words": lines("{cm}\t{pos}", "Genetic distance\tPhysical position\n"),
    "Eagle": lines("7 {pos} {before} {cm}", EAGLE) + lines("8 {pos} 9 {m}", EAGLE),
    "Eagle with cM all 0": lines("7 {pos} {before} 0", EAGLE),
    "IMPUTE": lines("{pos} {rate} {cm}", "position COMBINED_rate.cM.Mb. Genetic_Map.cM.\n"),
    "IMPUTE without a header": lines("{pos} {rate} {cm}"),
    "SHAPEIT2": lines("{pos} {rate} {cm}", "pposition rrate gposition\n"),
    "SHAPEIT4": lines("{pos}\t7\t{cm}", "pos\tchr\tcM\n"),
    "SHAPEIT4 without a header": lines("{pos}\t7\t{cm}"),
    "PLINK": lines("7 . {cm} {pos}"),
    "PLINK in Morgans": lines("7 rs{pos} {m} {pos}"),
    "PLINK with an unknown": lines("7 . {cm} {pos}") + "7 . 0 3000000\n",
    "bim": lines("7 rs {cm} {pos} A C"),
    "deCODE": lines("chr7\t{pos}\t{end}\t{rate}\t{last}", "# Chr (a), 1 2\nChr\tBegin\tEnd\tcMperMb\tcM\n", 4),
    "pyrho": lines("{pos}\t{end}\t{per_bp}", count=4),
    "bedGraph": lines("chr7\t{pos}\t{end}\t{rate}", "track type=bedGraph\n", 4),
    "rates": lines("chr7\t{pos}\t{rate}", "Chromosome\tPosition (bp)\tRate (cM/Mb)\n"),
    "rates without a header": lines("chr7\t{pos}\t{rate}"),
    "positions without a header": lines("chr7\t{pos}\t{cm}"),
    "a header that is short": lines("chr7\t{pos}\t{rate}\t{cm}", "POS\tRATE(cM/Mb)\tMAP(cM)\n"),
    "a spreadsheet's": lines("{pos};7;{cm}", "Our map\n\npos;chr;cM\n").replace(".", ",").encode("utf-16"),
    "gzip": gzip.compress(lines("7,{pos},{cm}", "chr,bp,cM\n").encode()),
    "reversed": "".join(lines("7 . {cm} {pos}").splitlines(keepends=True)[::-1]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout):
    found = read_map(write(tmp_path / "map", LAYOUTS[layout]), "7")
    assert found.to_cm([*POS, 3_000_000]) == pytest.approx([*CM, 2.875])


@needs_outside
@pytest.mark.parametrize(
    ("name", "chrom", "start", "end", "length"),
    [
        ("DERIVED_from_hapmap.bedGraph", "22", 16051347, 17159670, 1.853712),
        ("../formats/gemma/mouse_hs1940.bim", "1", 3197400, 3580634, 0.135771),
        ("hapmap_GRCh37_chr22.txt", "22", 16051347, 17159670, 1.853712),
        ("beagle_plink.chr20.GRCh37.map", "20", 61795, 210061, 0.165088),
        ("shapeit4_pos_chr_cM.gmap", "chr20", 61795, 210061, 0.165088),
        ("decode2010_rate_only.txt", "1", 6000669, 6020669, 0.00746595 + 0.02023292),
        ("decode2019_sexavg.txt", "1", 1431813, 2284929, 0.6076298),
        ("dog_header3_body4.txt", "38", 12109, 175190, 0.147382),
        ("eagle_hg19_chr22.txt", "22", 16051347, 17189132, 2.576754),
        ("impute_pos_rate_cM.txt", "22", 15473563, 16932705, 0.5712746),
        ("pyrho_raw_chr22.rmap", "22", 16050932, 16053757, 2825 * 6.118264e-6),
        ("shapeit2_pposition_rrate_gposition.map", "22", 16052079, 16854616, 1.3981416 - 0.0035088),
    ],
)
def test_public_maps(name, chrom, start, end, length):
    found = read_map(OUTSIDE / "maps" / name, chrom)
    assert np.ptp(found.to_cm([start, end])) == pytest.approx(length, abs=1e-6)


@needs_outside
def test_a_public_map_of_zeros_is_no_map():
    with pytest.raises(ra.InputError, match="all 0"):
        read_map(OUTSIDE / "maps/chr_pos_cM_noheader.tab", "22")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("7 . 0 1000000\n7 . 0.6 11000000\n", "--map-units"),
        (lines("7 . {pos} {pos}"), "no species has"),
        (lines("7 . {cm} {pos}") + "7 . 0.5 6000000\n", "falls from 4.75 to 0.5 cM"),
        (lines("7 . {cm} {pos}") + "7 . 5.5\n", "line 6: has fewer than 4"),
        (lines("7 . {cm} {pos}") + "7 . x 6000000\n", "line 6: the genetic position is 'x'"),
        (lines("8 . {cm} {pos}"), "no contig 7. Its contigs are 8"),
        (lines("7 {pos} {cm} {cm}", "chr pos male_cM female_cM\n"), "more than one map"),
        ("7 . 0\n" + lines("7 . {cm} {pos}"), "line 1: has fewer than 4"),
        ('pos,cM\n"200,000",0\n"400,000",0.1\n', "line 2: the position is not plain bp"),
        ("sample status\na 1\n", "no rows of positions"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(ra.InputError, match=message):
        read_map(write(tmp_path / "map", text), "7")


def test_a_cold_stretch_in_cm_is_not_taken_for_morgans(tmp_path):
    path = write(tmp_path / "map", "7 . 60 50000000\n7 . 60.002 50200000\n")
    assert read_map(path, "7").mean_rate == pytest.approx(0.01)
    assert read_map(path, "7", "Morgans").mean_rate == pytest.approx(1)


def test_each_contig_gets_its_map(tmp_path):
    data = toy(contigs=("chr1", "chr2"), step=300_000)
    bed = data.bed(tmp_path / "x.bed")
    for number in (1, 2):
        write(tmp_path / f"map_chr{number}.txt", f"pos rate cM\n1000000 1 0\n5000000 0 {4 * number}\n")
    study = ra.read_study(bed, map=tmp_path / "map_chr*.txt")
    assert study.markers["cm"].to_list() == pytest.approx(
        [(pos / 1e6 - 1) * (1 + k // 20) for k, pos in enumerate(data.pos)]
    )
    assert study.audit["map"]["contigs"]["chr2"] == (
        {
            "map_span": [10**6, 5 * 10**6],
            "marker_span": [300_000, 6 * 10**6],
            "cm": pytest.approx(11.4),
            "cm_per_mb": pytest.approx(2),
            "markers_outside": 7,
        }
    )
    assert "lacks contig chr2" in ra.read_study(bed, map=tmp_path / "map_chr1.txt").audit["warnings"][-1]
    with pytest.raises(ra.InputError, match="names no contig"):
        ra.read_study(bed, map=(tmp_path / "map_chr1.txt").rename(tmp_path / "map.txt"))
    with pytest.raises(ra.InputError, match="Leave one out"):
        ra.read_study(bed, map=tmp_path / "map.txt", cm_per_mb=1)
    assert ra.read_study(bed, map={"2": ra.GeneticMap.constant(3)}, region="2").markers["cm"][0] == pytest.approx(0.9)


def test_a_bims_own_map_a_rate_or_none(tmp_path):
    data = toy(contigs=("1",), step=300_000)
    bed = data.bed(tmp_path / "x.bed")
    study = ra.read_study(bed)
    assert study.markers["cm"][0] == pytest.approx(0.3) and "1 cM/Mb is assumed" in study.audit["warnings"][0]
    write(tmp_path / "x.bim", "".join(f"1 . {pos * 2e-8} {pos} C A\n" for pos in data.pos))
    assert ra.read_study(bed).markers["cm"][0] == pytest.approx(0.6)
    assert ra.read_study(bed, cm_per_mb=5).markers["cm"][0] == pytest.approx(1.5)


def test_23_in_a_map_is_x_only_in_a_known_species(tmp_path):
    bed, path = toy(contigs=("X",)).bed(tmp_path / "x.bed"), write(tmp_path / "map", lines("23 {pos} 1 {cm}", EAGLE))
    assert ra.read_study(bed, map=path, species="human").maps["X"].cm.tolist() == CM
    with pytest.raises(ra.InputError, match="--species human"):
        ra.read_study(bed, map=path)


def test_conversions_and_density():
    found = ra.GeneticMap([10, 20, 20, 30, 50], [1, 2, 2, 1.99, 5])
    assert found.to_cm([0, 15, 25, 40, 60]) == pytest.approx([0, 1.5, 2, 3.5, 6])
    assert found.to_bp([0, 1.5, 3.5, 6]) == pytest.approx([0, 15, 40, 60])
    middles = np.arange(10, 50) + 0.5
    assert found.density(middles).sum() == pytest.approx(1) and found.density([25, 55]).tolist() == [0, 0]
    assert found.density(middles, 15, 40).sum() == pytest.approx(1)
    for pos, cm in (([2, 1], [0, 1]), ([1, 2], [5, 1]), ([1, 2], [0, np.nan]), ([1, 2], [0]), (["a"], [0])):
        with pytest.raises(ra.InputError):
            ra.GeneticMap(pos, cm)


def test_regions_as_people_type_them():
    for text in ("2:1000000-2500000", " 2:1,000,000 - 2,500,000", "2:1-2.5Mb", "2:1e6..2500kb"):
        assert parse_region(text) == ("2", 1_000_000, 2_500_000)
    assert parse_region("X:5-") == ("X", 5, LAST_POSITION) and parse_region("X:5") == ("X", 5, 5)
    for text in ("", "2:", "2:9-1", "2:a-b", "2:1.5-2.5", ":1-2"):
        with pytest.raises(ra.InputError):
            parse_region(text)
