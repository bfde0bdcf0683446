import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import allel_retroarg as ra
from allel_retroarg.finemap.replication import association
from tests.replication import naive
from tests.replication.cohorts import founder, halves, second


def test_the_second_half_replicates():
    half = second()
    result = half.replicate()
    row, called = result.summary.row(0, named=True), result.carriers["probability"].to_numpy() >= 0.5
    assert result.p_value == 1 / 200
    assert np.mean(half.copies[called] > 0) > 0.9
    assert np.mean(called[half.copies > 0]) > 0.85
    assert row["carriers"] == called.sum()
    assert row["odds_ratio_low"] > 3
    for name, who in (("cases", half.y), ("controls", ~half.y)):
        assert row[f"frequency_{name}_low"] <= half.copies[who].mean() / 2 <= row[f"frequency_{name}_high"]
    shared = result.carriers.filter(called)
    assert (shared["segment_start"] <= founder().pos).all()
    assert (shared["segment_end"] >= founder().pos).all()
    assert (shared["segment_end"] - shared["segment_start"]).median() > 300_000
    assert result.carriers.filter(~called)["segment_start"].is_null().all()


def test_carriers_ignore_the_phenotype_and_the_order_of_people():
    half, names = second(), np.array([f"p{k}" for k in range(300)])
    order = np.random.default_rng(0).permutation(300)
    blind = half.replicate(y=None, samples=names)
    shuffled = half.people(order).replicate(samples=names[order], seed=2)
    assert_frame_equal(*(result.carriers.drop("phenotype").sort("sample") for result in (blind, shuffled)))
    assert math.isnan(blind.p_value)
    assert blind.summary.schema == shuffled.summary.schema
    assert blind.summary.select("z", "odds_ratio", "frequency_cases").row(0) == (None, None, None)


def test_carriers_are_found_whether_they_are_absent_or_everyone():
    half = second()
    assert half.people(half.copies == 0).replicate(y=None).summary["carriers"].item() <= 2
    # So few people phase poorly, which is another matter.
    carriers = replace(half, g=half.phased).people(half.copies > 0).replicate(y=None, phased=True).summary
    assert carriers["carriers"].item() > 0.9 * carriers["people"].item()


def test_the_test_is_the_exact_one(monkeypatch):
    half = second()
    few = half.people(np.r_[np.flatnonzero(half.copies > 0)[:6], np.flatnonzero(half.copies == 0)[:10]])
    y, strata = np.isin(np.arange(16), [0, 1, 3, 7, 8, 12]), np.arange(16) % 2
    result = few.replicate(replace(founder(), mode="additive"), y=y, strata=strata, permutations=40_000)
    z, p = naive.exact_test(result.carriers["copies"].to_numpy(), y, strata)
    assert result.summary["z"].item() == pytest.approx(z)
    assert result.p_value == pytest.approx(p, abs=0.01)
    monkeypatch.setattr(association, "BLOCK_LABELS", 5000)
    assert few.replicate(result.founder, y=y, strata=strata, permutations=40_000).p_value == result.p_value


def test_the_direction_and_the_mode_are_the_founders():
    first, half = halves()
    assert half.replicate(y=~half.y).p_value == 1
    level = -2.0 * first.copies + np.random.default_rng(1).normal(size=300)
    scan = ra.scan(first.g, first.pos, level, alleles=first.alleles, permutations=0, threads=1)
    lowering = ra.Founder.from_result(scan)
    result = half.replicate(lowering, y=-2.0 * half.copies + np.random.default_rng(2).normal(size=300))
    assert (lowering.direction, result.p_value) == ("lowers", 1 / 200)
    assert result.summary["effect_high"].item() < 0
    assert result.summary["odds_ratio"].item() is None
    z = {
        mode: half.replicate(replace(founder(), mode=mode), y=half.copies == 2).summary["z"].item()
        for mode in ("recessive", "additive", "dominant")
    }
    assert z["recessive"] > z["additive"] > z["dominant"]


@pytest.mark.parametrize("adjustment", ["strata", "covariates"])
def test_a_confounder_is_adjusted_away(adjustment):
    half, rng = second(), np.random.default_rng(4)
    group = rng.random(300) < np.where(half.copies > 0, 0.95, 0.2)
    y = rng.random(300) < np.where(group, 0.8, 0.2)
    assert half.replicate(y=y).p_value == 1 / 200
    assert half.replicate(y=y, **{adjustment: group}).p_value > 0.05


def test_calls_that_fail_in_cases_make_no_association():
    half = second()
    half = half.people(half.copies == 0)
    half.g[:, np.flatnonzero(half.y)[:40]] = -1
    result = half.replicate()
    assert abs(result.summary["z"].item()) < 2
    assert result.carriers["probability"].gather(np.flatnonzero(half.y)[:40]).max() < 0.2


def test_a_male_has_one_copy_at_most_and_sex_is_no_signal():
    first, half = halves()
    male = np.arange(300) % 2 == 0
    g = half.g.copy()
    g[:, male] = np.stack([first.g[:, male, 0], np.full((200, 150), -2)], axis=2)
    result = replace(half, g=g).replicate(replace(founder(), chrom="X"), y=male, chrom="chrX")
    assert result.carriers.filter(male)["p2"].max() == 0
    assert result.summary.select("z", "p_value").row(0) == (0, 1)


def test_the_seed_is_recorded_and_repeats_the_p_value():
    y = np.random.default_rng(5).random(300) < 0.5
    first = second().replicate(y=y, seed=None)
    assert second().replicate(y=y, seed=first.settings["seed"]).p_value == first.p_value
    assert math.isnan(second().replicate(permutations=0).p_value)


def test_people_without_a_trait_are_left_out():
    result = second().replicate(y=np.where(np.arange(300) < 5, np.nan, second().y))
    assert result.carriers["sample"].cast(pl.Int64).to_list() == list(range(5, 300))


def test_mistakes_are_named():
    half = second()
    with pytest.raises(ra.InputError, match="must be a Founder"):
        ra.replicate(half.g, half.pos)
    with pytest.raises(ra.InputError, match="at least 10"):
        half.people(slice(5)).replicate(y=None)
    with pytest.raises(ra.InputError, match="no use without a trait"):
        half.replicate(y=None, strata=half.y)
    with pytest.raises(ra.LimitError, match="limit"):
        half.replicate(permutations=10**8)
