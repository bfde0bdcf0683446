"""What must hold of any founder scan's frames."""

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

ESTIMATES = ("frequency", "frequency_cases", "frequency_controls", "odds_ratio", "effect", "age")


def assert_consistent(result):
    for name in ("table", "peaks", "carriers", "founders"):
        for column in getattr(result, name).select(pl.col(pl.Float64)):
            assert column.drop_nulls().is_finite().all(), f"{name}.{column.name} is not finite"
    assert np.isfinite(result.maxima).all()
    for peak in result.peaks.iter_rows(named=True):
        assert peak["ci_start"] <= peak["pos"] <= peak["ci_end"], "the interval misses the estimate"
        assert peak["ci_start_cm"] <= peak["cm"] <= peak["ci_end_cm"]
        for name in ESTIMATES:
            if peak.get(name) is not None:
                assert peak[f"{name}_low"] <= peak[name] <= peak[f"{name}_high"], name
        if len(carriers := result.carriers.filter(peak=peak["peak"])):
            assert len(carriers) == result.settings["people"]
            _check_carriers(carriers)
            _check_founder(result.founders.filter(peak=peak["peak"]))


def _check_carriers(carriers):
    p = carriers.select("p0", "p1", "p2").to_numpy()
    assert p.min() >= 0
    assert_allclose(p.sum(axis=1), 1)
    assert_allclose(carriers["probability"], 1 - p[:, 0], atol=1e-12)
    assert_allclose(carriers["copies"], p @ [0, 1, 2], atol=1e-12)
    assert carriers["probability_blind"].is_between(0, 1).all()
    assert (carriers["copies_blind"] >= carriers["probability_blind"] - 1e-12).all()
    assert (carriers["segment_start"].is_null() == carriers["segment_end"].is_null()).all()
    assert (carriers["segment_start"] <= carriers["segment_end"]).all()
    assert carriers.drop_nulls("recombinant")["segment_start"].is_not_null().all()
    listed = carriers.drop_nulls("sequence_rank")
    assert sorted(listed["sequence_rank"]) == list(range(1, len(listed) + 1))
    assert (listed.filter(pl.col("sequence_rank") <= 3)["probability"] >= 0.5 - 1e-9).all()
    assert not listed["probability"].is_between(0.1 + 1e-9, 0.5 - 1e-9).any(), "neither a carrier nor surely none"


def _check_founder(founder):
    assert len(founder), "a peak with carriers has no founder"
    assert founder["pos"].is_sorted()
    assert founder["allele"].is_not_null().all()
    assert (founder["allele"] != founder["other_allele"]).all()
    for name in ("allele_frequency", "confidence", "sharing"):
        assert founder[name].is_between(-1e-6, 1 + 1e-6).all(), name
