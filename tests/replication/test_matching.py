from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import allel_retroarg as ra
from allel_retroarg.haplotypes import locus
from tests.replication.cohorts import founder, halves, other_strand, second


def matches(result):
    return dict(result.markers["match"].value_counts().rows())


def assert_same_carriers(result):
    assert_frame_equal(result.carriers, second().replicate().carriers)


def test_ref_strand_case_and_contig_spelling_change_nothing():
    half, rng = second(), np.random.default_rng(1)
    swap, flip = rng.random((2, len(half.pos), 1)) < 0.5
    alleles = np.where(swap, half.alleles[:, ::-1], half.alleles)
    alleles = np.char.lower(np.where(flip, other_strand(alleles), alleles))
    result = replace(half, g=np.where(swap[..., None], 1 - half.g, half.g), alleles=alleles).replicate(chrom="chr1")
    assert_same_carriers(result)
    flipped = result.markers.filter(match="other strand")["pos"].to_list()
    assert set(flipped) == set(half.pos[flip[:, 0]]) & set(result.markers["pos"])
    assert result.summary["chrom"].item() == "chr1"


def test_the_size_of_blocks_changes_nothing(monkeypatch):
    whole = second().replicate()
    monkeypatch.setattr(locus, "BLOCK_CALLS", 7 * 300)
    assert_frame_equal(second().replicate().carriers, whole.carriers)


def test_a_third_allele_or_a_second_record_does_not_hide_a_marker():
    half = second()
    listed = [[ref, "AT", alt] for ref, alt in half.alleles]
    assert_same_carriers(replace(half, g=half.g * 2).replicate(alleles=listed))
    doubled = half.markers(np.repeat(np.arange(200), 2))
    doubled.alleles[::2, 1], doubled.g[::2] = "ATT", 0
    assert_same_carriers(doubled.replicate())


def mirrored():
    """The founder and the second half, with every fourth marker made A/T."""
    first, half = (replace(h, alleles=np.where(np.arange(200)[:, None] % 4, h.alleles, ["A", "T"])) for h in halves())
    result = ra.scan(first.g, first.pos, first.y, alleles=first.alleles, permutations=0, threads=1)
    return ra.Founder.from_result(result), half


def test_an_at_marker_is_never_read_on_the_wrong_strand():
    saved, half = mirrored()
    truth = {pos: np.mean(g == 0) for pos, g in zip(half.pos[::4].tolist(), half.g[::4], strict=True)}
    some = np.random.default_rng(2).random((200, 1)) < 0.5
    flips = {"none": False, "all": True, "some": some, "only A/T": np.arange(200)[:, None] % 4 == 0}
    used = {}
    for name, flip in flips.items():
        result = replace(half, alleles=np.where(flip, other_strand(half.alleles), half.alleles)).replicate(saved)
        rows = result.markers.filter(pl.col("pos").is_in(list(truth))).drop_nulls("cohort_frequency")
        for pos, allele, frequency in rows.select("pos", "allele", "cohort_frequency").rows():
            assert frequency == pytest.approx(truth[pos] if allele == "A" else 1 - truth[pos])
        used[name] = len(rows)
        assert matches(result)["strand unclear"] > 0
    assert used["none"] == used["all"] == used["some"] > 10
    assert used["only A/T"] == 0


def test_markers_that_only_one_side_has_are_no_mismatches():
    half, saved = second(), founder()
    fewer = half.markers(slice(0, None, 2)).replicate()
    assert matches(fewer)["absent"] == pytest.approx(len(saved.markers) / 2, abs=5)
    assert 0.3 < fewer.summary["coverage"].item() < 0.7
    for result in (fewer, half.replicate(replace(saved, markers=saved.markers[::2]))):
        assert np.corrcoef(result.carriers["copies"], half.copies)[0, 1] > 0.8
        assert result.p_value == 1 / 200


def test_the_founders_markers_survive_the_thinning_of_dense_ones():
    half = second()
    dense = half.markers(np.repeat(np.arange(200), 20))
    result = replace(dense, pos=np.sort(dense.pos + np.tile(np.arange(20), 200))).replicate()
    assert matches(result)["same strand"] >= len(founder().markers) - 2


def test_failed_markers_and_other_alleles_are_accounted_for():
    half = second().markers(np.arange(200))
    half.g[100, :200], half.alleles[101] = -1, ["C", "G"]
    result = half.replicate(min_call_rate=0)
    left = result.markers.filter(pl.col("cohort_frequency").is_null())
    assert left.select("pos", "match").rows() == [(half.pos[100], "too few calls"), (half.pos[101], "other alleles")]
    assert "1 other alleles, 1 too few calls" in repr(result)


def test_another_build_is_refused():
    half = second()
    with pytest.raises(ra.InputError, match=r"0 of the founder's .* build may differ"):
        replace(half, pos=half.pos + 12_345_678).replicate()
    with pytest.raises(ra.InputError, match=r"are needed.* build may differ"):
        replace(half, pos=half.pos + 1).replicate()
    with pytest.raises(ra.InputError, match=r"by chance.* build may differ"):
        replace(half, alleles=np.random.default_rng(0).permutation(half.alleles)).replicate()


def test_other_cohorts_that_cannot_be_matched_are_refused():
    half, saved = second(), founder()
    far = [marker.pos for marker in saved.markers if marker.sharing < 0.2]
    with pytest.raises(ra.InputError, match="none near enough"):
        half.markers(np.isin(half.pos, far)).replicate()
    with pytest.raises(ra.InputError, match="no contig 1, "):
        half.replicate(chrom="2")
    with pytest.raises(ra.InputError, match="Give `alleles`"):
        half.replicate(alleles=None)


def test_unnamed_alleles_match_by_number_and_a_swap_is_noticed(caplog):
    half = second()
    letters = {pos: list(pair) for pos, pair in zip(half.pos.tolist(), half.alleles, strict=True)}
    numbered = [
        marker._replace(allele=str(k := letters[marker.pos].index(marker.allele)), other_allele=str(1 - k))
        for marker in founder().markers
    ]
    saved = replace(founder(), markers=numbered)
    assert_same_carriers(half.replicate(saved, alleles=None))
    assert not caplog.text
    replace(half, g=1 - half.g).replicate(saved, alleles=None)
    assert "check the coding" in caplog.text
