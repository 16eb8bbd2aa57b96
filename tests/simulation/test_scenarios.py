import numpy as np
import pytest
from scipy import stats

from anyway_nipype.simulation.scenarios import eeg_sources, paper_scenario
from anyway_nipype.simulation.scores import score


@pytest.mark.parametrize(("reading", "kurtosis"), [("marginal", 3), ("filtered", 0.5), ("gaussian", 0)])
def test_eeg_readings(reading, kurtosis):
    sources = eeg_sources(20, 10_000, np.random.default_rng(0), reading)
    assert (sources[:, 1:] * sources[:, :-1]).mean() == pytest.approx(0.85, abs=0.02)
    assert stats.kurtosis(sources, axis=None) == pytest.approx(kurtosis, abs=0.25)


def test_sizes_and_noise():
    truth = paper_scenario(n_subjects=50, snr_db=10)
    assert [matrix.shape for matrix in truth.data] == [(50, 31064), (50, 17420), (50, 4444)]
    signal = truth.loadings[0] @ truth.sources[0]
    assert signal.var() / (truth.data[0] - signal).var() == pytest.approx(10, rel=0.02)


def test_scores_forgive_sign_and_order_but_not_a_wrong_link(planted):
    truth = planted((3, 3, 3))

    def scored(orders):
        sources = [-s[order] for s, order in zip(truth.sources, orders, strict=True)]
        return score(
            truth.sources,
            truth.loadings,
            sources,
            [-a[:, o] for a, o in zip(truth.loadings, orders, strict=True)],
        )

    same, swapped = scored([[2, 0, 1]] * 3), scored([[2, 0, 1], [2, 0, 1], [2, 1, 0]])
    assert same.links_correct
    assert same.linkage_mse == pytest.approx(0)
    assert not swapped.links_correct
    assert swapped.linkage_mse > 0.02
    assert swapped.source_r == pytest.approx(1)
