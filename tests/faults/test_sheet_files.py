"""Sheets as other programs write them give the study of their clean twins."""

from pathlib import Path

import numpy as np
import pytest

import allel_retroarg as ra


@pytest.mark.parametrize(
    ("folder", "genotypes", "option", "awkward", "clean", "more", "kept"),
    [
        ("tassel-minus-999", "geno.vcf.gz", "pheno", "traits.txt", "clean.txt", {}, 77),
        ("spss-null", "geno.vcf.gz", "pheno", "spss.csv", "clean.csv", {"covariates": "age"}, 78),
        ("redcap-repeat-rows", "geno.vcf.gz", "pheno", "redcap.csv", "clean.csv", {"trait": "status"}, 80),
        ("plink2-sscore", "geno.pgen", "covariate_file", "proj.sscore", "clean.eigenvec", {}, 80),
    ],
)
def test_a_sheet_is_read_as_its_twin(folder, genotypes, option, awkward, clean, more, kept):
    if genotypes.endswith(".pgen"):
        pytest.importorskip("pgenlib")
    here = Path(__file__).with_name(folder)
    one, other = (ra.read_study(here / genotypes, **{option: here / name}, **more) for name in (awkward, clean))
    assert one.samples == other.samples and len(one.samples) == kept
    np.testing.assert_equal(vars(one.phenotype), vars(other.phenotype))
