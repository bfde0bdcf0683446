"""A reference panel lends its phase, however its file names the alleles."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import allel_retroarg as ra
from allel_retroarg.haplotypes.haplotypes import haplotypes_of
from allel_retroarg.haplotypes.sites import code_sites
from tests.founder import naive
from tests.founder.studies import lods, population

G, POS = population(np.random.default_rng(1), 420, 200, spacing=3000)
STUDY, PANEL, Y = G[:, :20], G[:, 20:], np.arange(20) % 2


def write(path, g, alleles, chrom="1", separator="|", pos=POS):
    names = "\t".join(f"{path.stem}{v}" for v in range(g.shape[1]))
    lines = ["##fileformat=VCFv4.2", f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{names}"]
    for bp, (ref, alt), row in zip(pos, alleles, g.tolist(), strict=True):
        lines.append(
            "\t".join([f"{chrom}\t{bp}\t.\t{ref}\t{alt}\t.\t.\t.\tGT", *(f"{a}{separator}{b}" for a, b in row)])
        )
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture
def study(tmp_path):
    return write(tmp_path / "study.vcf", np.sort(STUDY, axis=2), ["AG"] * 199 + ["AT"], separator="/")


def switch_error(cohort):
    markers = cohort.markers
    sites = code_sites(cohort.genotypes.read(0, len(markers)), "1", markers["pos"].to_numpy(), markers["cm"].to_numpy())
    found = haplotypes_of(sites)
    truth = STUDY[np.searchsorted(POS, found.pos)][:, found.people] == sites.allele[found.sites, None, None]
    return naive.switch_error(truth, found.alleles.reshape(truth.shape))


def test_a_panel_lends_its_phase_whatever_its_strand_and_order_of_alleles(study, tmp_path):
    forms = np.arange(200) % 4
    alleles = [*np.array(["AG", "GA", "TC", "CT"])[forms[:-1]], "AT"]
    panel = write(tmp_path / "panel.vcf", PANEL ^ (forms % 2)[:, None, None], alleles, chrom="chr1")
    alone, helped = ra.read_cohort(study), ra.read_cohort(study, panel=panel)
    rows = np.searchsorted(POS, helped.markers["pos"].to_numpy())
    assert_array_equal(
        helped.genotypes.read(0, len(rows)).panel, np.where((rows == 199)[:, None, None], -1, PANEL[rows])
    )
    assert switch_error(helped) < 0.7 * switch_error(alone)
    assert helped.audit["panel"]["samples"] == 400


def test_arrays_take_a_panel_as_an_array_or_a_file(tmp_path):
    g, panel = np.sort(STUDY, axis=2), write(tmp_path / "panel.vcf", PANEL, ["AG"] * 200)
    from_array = lods(g, POS, Y, panel=PANEL)
    assert_array_equal(lods(g, POS, Y, panel=panel, alleles=[["A", "G"]] * 200), from_array)
    assert not np.allclose(lods(g, POS, Y), from_array)
    with pytest.raises(ra.InputError, match="same variants"):
        lods(g, POS, Y, panel=PANEL[1:])
    with pytest.raises(ra.InputError, match="give `chrom` and `alleles`"):
        lods(g, POS, Y, panel=panel)


@pytest.mark.parametrize(("fault", "message"), [({"separator": "/"}, "not phased"), ({"pos": POS + 1}, "genome build")])
def test_a_panel_that_cannot_help_is_refused(study, tmp_path, fault, message):
    with pytest.raises(ra.InputError, match=message):
        ra.read_cohort(study, panel=write(tmp_path / "panel.vcf", PANEL, ["AG"] * 200, **fault))
