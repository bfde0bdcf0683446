from itertools import combinations

import numpy as np
import pytest

import allel_retroarg as ra
from allel_retroarg.finemap import similarity
from tests.replication import naive
from tests.replication.cohorts import LOCUS, second
from tests.support import ROOT

POS = np.array([100, 250, 300, 520, 700, 910]) * 1000
CM = np.array([0.1, 0.3, 0.32, 0.8, 0.9, 1.5])


def small(seed, people=4, ploidy=2):
    g = (np.random.default_rng(seed).random((6, people, ploidy)) < 0.35).astype(np.int8)
    g[:, 0, 0], g[:, 1, 0] = 0, 1
    return g


@pytest.mark.parametrize(
    ("position", "q", "ploidy"),
    [(400_000, 0.001, 2), (300_000, 0.0, 2), (100_000, (0.0, 0.1, 0.2, 0.01, 0.3, 0.05), 2), (910_000, 0.02, 1)],
)
def test_the_lod_is_that_of_equation_22(position, q, ploidy):
    g = small(position, 8 // ploidy, ploidy)
    g[2, 3] = -1
    model = ra.Model(0.1, generations=80, mutation_probability=q)
    found = ra.ibd_similarity(g, position, pos=POS, cm=CM, phased=True, model=model)
    haplotypes = g.reshape(6, -1)
    frequency, here = np.ma.masked_less(haplotypes, 0).mean(axis=1), np.interp(position, POS, CM)
    for i, j in combinations(range(8), 2):
        with np.errstate(divide="ignore"):
            expected = naive.pair_lod(haplotypes[:, i], haplotypes[:, j], CM, here, frequency, 80, q)
        assert found.lod[i, j] == found.lod[j, i] == pytest.approx(expected, abs=1e-5)
    assert np.isnan(found.lod.diagonal()).all()
    assert found.chromosomes["copy"].to_list() == ([1, 2] * 4 if ploidy == 2 else [1] * 8)
    assert found.posterior is None


def test_the_posterior_is_bayes_rule_with_equation_7():
    y, risks = np.array([1, 0, 1, 0]), np.array([0.02, 0.2, 0.7])
    found = ra.ibd_similarity(small(1), 400_000, pos=POS, y=y, phased=True, model=ra.Model(0.1, tuple(risks)))
    psi = [risks if case else 1 - risks for case in np.repeat(y, 2)]
    for i, j in combinations(range(8), 2):
        expected = naive.both_carry(float(found.lod[i, j]), psi[i], psi[j], 0.1, i // 2 == j // 2)
        assert found.posterior[i, j] == found.posterior[j, i] == pytest.approx(expected, rel=1e-5)


def test_a_male_has_one_row_and_a_homozygotes_risk():
    g = small(2)
    g[:, 1, 1] = -2
    found = ra.ibd_similarity(
        g, "X:400000", pos=POS, y=[0, 1, 1, 0], chrom="chrX", names=list("abcd"), model=ra.Model(0.1, (0.02, 0.2, 0.7))
    )
    assert "".join(f"{name}{copy}" for name, copy, _ in found.chromosomes.rows()) == "a1a2b1c1c2d1d2"
    assert found.chromosomes["prior"][2] == pytest.approx(0.07 / (0.07 + 0.018))


def test_a_long_match_of_rare_alleles_does_not_overflow():
    g = np.zeros((400, 500, 1), np.int8)
    g[:, :2] = 1
    pos = np.arange(1, 401) * 5000
    found = ra.ibd_similarity(g, 5000, pos=pos, model=ra.Model(0.1, generations=1e-9, mutation_probability=0))
    assert found.lod[0, 1] == pytest.approx(400 * np.log10(250), rel=1e-6)


def test_a_subset_is_part_of_the_whole_and_ref_is_of_no_account():
    half, chosen = second(), [250, 3, 70, 128]
    whole = ra.ibd_similarity(half.g, LOCUS, pos=half.pos)
    part = ra.ibd_similarity(1 - half.g, LOCUS, pos=half.pos, samples=chosen)
    rows = [2 * person + copy for person in chosen for copy in (0, 1)]
    np.testing.assert_allclose(part.lod, whole.lod[np.ix_(rows, rows)], atol=1e-6)
    assert part.chromosomes["sample"].to_list()[::2] == list(map(str, chosen))


def test_carriers_are_the_most_alike_without_phase():
    half = second()
    lod = ra.ibd_similarity(half.g, LOCUS, pos=half.pos).lod
    best = np.nanmax(lod.reshape(300, 2, 300, 2), axis=(1, 3))
    carriers = half.copies > 0
    assert np.median(best[carriers][:, carriers]) > np.quantile(best[carriers][:, ~carriers], 0.95)


def test_files_are_read_with_or_without_a_phenotype():
    vcf, sheet = (ROOT / "data" / f"example.{ending}" for ending in ("vcf.gz", "pheno.tsv"))
    options = {"samples": ["HG00097", "HG00096"], "model": ra.Model(0.04, (0.2, 0.95, 0.95))}
    study, cohort = (
        ra.ibd_similarity(people, "chr20:2,934,940", **options)
        for people in (ra.read_study(vcf, sheet), ra.read_cohort(vcf))
    )
    np.testing.assert_array_equal(study.lod, cohort.lod)
    assert (study.posterior.shape, cohort.posterior) == ((4, 4), None)
    assert 900 < len(study.markers) <= 2 * similarity.FLANK + 20


def test_too_many_chromosomes_are_refused_but_a_subset_is_not():
    g = np.tile(small(3), (1, 2501, 1))
    with pytest.raises(ra.LimitError, match=r"20,000 chromosomes.*`samples`"):
        ra.ibd_similarity(g, 400_000, pos=POS)
    assert ra.ibd_similarity(g, 400_000, pos=POS, phased=True, samples=range(3)).lod.shape == (6, 6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"position": "2:5"}, "no contig '2'"),
        ({"position": "1:5-9"}, "is a stretch"),
        ({"position": 0.4}, "count from 1"),
        ({"chrom": list("111222")}, "with its contig"),
        ({"samples": ["z"]}, "not in the study: z"),
        ({"samples": []}, "is empty"),
        ({"pos": None}, "with their positions"),
        ({"model": 150}, "must be a Model"),
        ({"model": ra.Model(0.1, mutation_probability=(0.1, 0.1))}, "each of 6 markers"),
        ({"g": np.zeros((6, 4, 2), int)}, "no marker is left"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ra.InputError, match=message):
        ra.ibd_similarity(**{"g": small(0), "position": 400_000, "pos": POS} | options)
