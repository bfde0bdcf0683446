"""What may change neither a score nor a p-value, for every method."""

import itertools
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import allel_retroarg as ra
from allel_retroarg.methods.protocol import ChunkBounds
from allel_retroarg.model.contigs import LAST_POSITION
from allel_retroarg.model.phenotype import make_phenotype
from allel_retroarg.null.relabellings import relabellings
from tests.engine.studies import METHODS, assert_identical, make_study, write_files

scan_module = import_module("allel_retroarg.scan")
every_method = pytest.mark.parametrize("method", METHODS)
quick = settings(max_examples=3, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
studies = st.builds(
    make_study,
    seed=st.integers(0, 10**6),
    people=st.sampled_from([24, 10, 61]),
    markers=st.sampled_from([25, 6]),
    contigs=st.just(("1", "2")),
    loci=st.just([("2", 50_000)]),
    missing=st.sampled_from([0.1, 0.0]),
)


@every_method
@quick
@given(studies)
def test_the_seed_and_the_number_of_permutations_change_no_score(method, study):
    first, second, unpermuted = (study.scan(method, seed=s, permutations=q) for s, q in ((1, 99), (2, 99), (3, 0)))
    assert second.table["pos", "lod"].equals(first.table["pos", "lod"])
    assert second.single_marker["chi2"].equals(first.single_marker["chi2"])
    assert not np.array_equal(first.maxima, second.maxima)
    np.testing.assert_allclose(unpermuted.table["lod"], first.table["lod"], rtol=0, atol=1e-12)


@every_method
@quick
@given(studies)
def test_threads_change_nothing(method, study):
    assert_identical(study.scan(method, threads=1), study.scan(method, threads=3))


@every_method
@quick
@given(studies, st.booleans())
def test_which_allele_is_ref_changes_nothing(method, study, phased):
    swapped = np.random.default_rng(0).random(len(study.pos)) < 0.5
    other = np.where(swapped[:, None, None] & (study.g >= 0), 1 - study.g, study.g)
    letters = np.tile(["A", "G"], (len(swapped), 1))
    one = study.scan(method, phased=phased, alleles=letters)
    letters[swapped] = ["G", "A"]
    two = replace(study, g=other if phased else np.sort(other)).scan(method, phased=phased, alleles=letters)
    # Where everyone is an unphased heterozygote, nothing tells the two letters apart.
    told_apart = phased or (study.g[..., 0] == study.g[..., 1]).any(axis=1, where=study.g[..., 0] >= 0).all()
    assert_identical(one, two, ignore=[] if told_apart else ["allele", "other_allele"])


@dataclass(frozen=True)
class Rechunked:
    """A method whose spans are cut at other places."""

    method: Any
    cuts: tuple

    def __getattr__(self, name):
        return getattr(self.method, name)

    def spans(self, pos, cm, people):
        edges = [0, *self.cuts, LAST_POSITION]
        return [
            ChunkBounds(max(span.first, low + 1), min(span.last, high), span.reads)
            for span in self.method.spans(pos, cm, people)
            for low, high in itertools.pairwise(edges)
            if max(span.first, low + 1) <= min(span.last, high)
        ]


@every_method
@quick
@given(studies, st.sets(st.integers(1, 250_000), min_size=1, max_size=4))
def test_where_chunks_are_cut_changes_nothing(method, study, cuts):
    whole, choose = study.scan(method), scan_module.choose_method
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scan_module, "choose_method", lambda *given: Rechunked(choose(*given), tuple(sorted(cuts))))
        assert_identical(whole, study.scan(method))


@every_method
@quick
@given(studies)
def test_a_relabelling_scores_as_it_would_if_it_were_observed(method, study):
    """So nothing that is computed before the permutations has seen the phenotype, or that cases are listed first."""
    labels = relabellings(make_phenotype(study.y), 3, 1).labels.T[1:]
    result = study.scan(method, permutations=3, fine_map=False)
    rescans = [replace(study, y=y).scan(method, permutations=0, fine_map=False) for y in labels]
    np.testing.assert_allclose(result.maxima, [r.table["lod"].max() for r in rescans], rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(result.single_marker_maxima, [r.single_marker["chi2"].max() for r in rescans], rtol=1e-5)


@every_method
@quick
@given(st.integers(0, 10**6))
def test_p_values_count_ties_and_are_never_zero(method, seed):
    """Six people have 20 labellings, so many relabellings tie; each is scored here as an observed phenotype."""
    study, count = make_study(seed, people=6, markers=6), 60
    labels = relabellings(make_phenotype(study.y), count, 1).labels.T
    distinct, which = np.unique(labels, axis=0, return_inverse=True)
    rescans = [replace(study, y=y).scan(method, permutations=0, fine_map=False) for y in distinct]
    result = study.scan(method, permutations=count, fine_map=False)
    for frame, column in (("table", "lod"), ("single_marker", "chi2")):
        scores = np.array([getattr(rescan, frame)[column] for rescan in rescans])[which]
        for name, null in (("p_pointwise", scores[1:]), ("p_adjusted", scores[1:].max(axis=1, keepdims=True))):
            reached = getattr(result, frame)[name].to_numpy() * (count + 1) - 1
            np.testing.assert_allclose(reached, np.rint(reached), atol=1e-9)
            assert (np.rint(reached) >= (null >= scores[0] - 1e-10).sum(axis=0)).all()
            assert (np.rint(reached) <= (null >= scores[0] - 1e-3).sum(axis=0)).all()
    assert result.p_value == result.table["p_adjusted"].min() > 0
    assert result.table.filter(pl.col("p_adjusted") < pl.col("p_pointwise")).is_empty()


@every_method
@quick
@given(st.integers(0, 10**6))
def test_the_file_format_and_the_order_of_the_sheet_change_nothing(method, tmp_path_factory, seed):
    folder = tmp_path_factory.mktemp("files")
    write_files(make_study(seed, 40, 30, ("1", "2"), [("2", 150_000)], missing=0.01), folder)
    first, *others = (
        ra.scan(ra.read_study(folder / name, pheno=folder / sheet), method=method, seed=1, **METHODS[method])
        for name, sheet in (("study.vcf", "sheet.csv"), ("study.vcf", "shuffled.csv"), ("study.bed", "sheet.csv"))
    )
    for other in others:
        assert_identical(first, other)
