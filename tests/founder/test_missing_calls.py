"""Calls that fail in the cases alone must not pass for a founder haplotype."""

import numpy as np
import pytest

from tests.founder.studies import MISSING, case_control, failed_calls, lods, population


@pytest.mark.parametrize("pattern", ["block", "short block", "block in a few", "people", "cases 15%"])
@pytest.mark.parametrize("markers", [100, 300])  # a block in a short region is too common for its markers to be dropped
def test_missing_calls_give_no_peak(pattern, markers):
    y, tops = np.arange(500) < 250, []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        g, pos = population(rng, 500, markers, spacing=5000)
        g[failed_calls(pattern, rng, g, y)] = MISSING
        tops.append(lods(np.sort(g, axis=2), pos, y).max())
    assert max(tops) < 2.5 and np.median(tops) < 1.2


def test_a_signal_survives_a_block_of_missing_calls():
    study, y = case_control(1, 400, markers=100)
    g = study.unphased
    g[failed_calls("block", np.random.default_rng(1), g, y)] = MISSING
    assert lods(g, study.pos, y).max() > 0.4 * lods(study.unphased, study.pos, y).max()
