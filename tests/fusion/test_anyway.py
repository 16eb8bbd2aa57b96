"""What aNy-way ICA recovers."""

import numpy as np
import pytest

from anyway_nipype import AnyWayICA
from anyway_nipype.fusion.cohort import Cohort
from anyway_nipype.fusion.similarity import best_matches, row_correlations
from anyway_nipype.simulation.scenarios import paper_scenario

SMALL = {"n_features": (5000, 4000, 4444)}
SHAPES = {
    "laplace": lambda rng, size: rng.laplace(size=size),
    "uniform": lambda rng, size: rng.uniform(size=size),
    "skewed": lambda rng, size: rng.gamma(3, size=size),
    "sparse": lambda rng, size: rng.normal(size=size) * (rng.random(size) < 0.02),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("seed", "shape"), list(enumerate(SHAPES)))
def test_recovers_sources_and_links(planted, scored, seed, shape, dtype):
    truth = planted(seed=seed, draw=SHAPES[shape])
    scores = scored(truth, AnyWayICA([4, 3, 5]).fit([matrix.astype(dtype) for matrix in truth.data]))
    assert scores.links_correct
    assert min(*scores.source_r, *scores.loading_r) > 0.99


@pytest.mark.parametrize("eeg", ["marginal", "filtered"])
@pytest.mark.parametrize("snr_db", [None, 0])
def test_beats_the_papers_tables(scored, real_data, eeg, snr_db):
    maps = list(map(np.load(real_data / "simtb_sources" / "maps.npz").get, ["smri", "fmri"]))
    truths = [paper_scenario((8, 7, 9), 500, snr_db, seed, eeg=eeg, maps=maps) for seed in range(3)]
    scores = [scored(truth, AnyWayICA([8, 7, 9]).fit(truth.data)) for truth in truths]
    assert np.mean([each.linkage_mse for each in scores]) < 3e-4
    assert np.mean([each.source_r for each in scores], axis=0).min() > 0.98


def test_linkage_separates_gaussian_sources(scored):
    truth = paper_scenario((7, 7, 7), 500, 10, eeg="gaussian", **SMALL)
    assert scored(truth, AnyWayICA(7).fit(truth.data)).source_r[2] > 0.97
    assert scored(truth, AnyWayICA(7, link_weight=0).fit(truth.data)).source_r[2] < 0.85


def with_age(loadings, rng):
    age = rng.standard_normal((len(loadings[0]), 1))
    return [part + age for part in loadings]


@pytest.mark.parametrize("case", [{"n_subjects": 40, "n_links": 0}, {"n_subjects": 1000, "change": with_age}])
def test_linkage_does_no_harm_where_its_model_is_wrong(planted, scored, case):
    truth = planted(**case)
    auto, apart = (scored(truth, AnyWayICA([4, 3, 5], link_weight=w).fit(truth.data)) for w in ("auto", 0))
    assert (auto.source_r > apart.source_r - 0.01).all()


@pytest.mark.parametrize("orders", [(3, 4), (3, 4, 3, 5, 3), (1, 1, 2)])
def test_any_number_of_modalities(planted, scored, orders):
    truth = planted(orders, n_features=[1000] * len(orders))
    model = AnyWayICA(orders).fit(truth.data)
    assert model.linkage_.shape == (min(orders), len(orders), len(orders))
    assert scored(truth, model).links_correct


def test_a_component_too_many_leaves_the_others_alone(planted, scored):
    truth = planted(snr_db=10)
    scores = scored(truth, AnyWayICA([5, 4, 6]).fit(truth.data), n_links=3)
    assert scores.links_correct
    assert scores.source_r.min() > 0.99


def test_tall_data(planted, scored):
    truth = planted(n_subjects=1500, n_features=(200, 150, 100))
    assert scored(truth, AnyWayICA([4, 3, 5]).fit(truth.data)).loading_r.min() > 0.98


def test_constant_features_are_as_good_as_masked():
    truth = paper_scenario((4, 3, 5), 100, 10, **SMALL)
    padded = [np.hstack([matrix, np.full((100, 6000), 3, np.float32)]) for matrix in truth.data]
    masked, whole = (AnyWayICA([4, 3, 5]).fit(data) for data in (truth.data, padded))
    for small, large in zip(masked.components_, whole.components_, strict=True):
        assert np.diag(row_correlations(small, large[:, :-6000])).min() > 0.9999
        assert not large[:, -6000:].any()


@pytest.mark.parametrize("seed", range(3))
def test_standardised_features_do_not_mislead_the_density(planted, scored, seed):
    truth = planted((3, 3), seed=seed, n_features=(300, 200), n_links=1)
    by_hand = [matrix / matrix.std(axis=0) for matrix in truth.data]
    for data in (by_hand, Cohort.from_arrays(truth.data, standardize=True)):
        assert scored(truth, AnyWayICA(3).fit(data)).loading_r.min() > 0.97


def test_the_same_matrix_twice_links_perfectly(planted):
    matrix = planted().data[0]
    assert AnyWayICA(4).fit([matrix, matrix]).linkage_.min() > 0.9999


def test_the_papers_solver(scored):
    truth = paper_scenario((4, 3, 5), 500, **SMALL)
    model = AnyWayICA([4, 3, 5], solver="sgd").fit(truth.data)
    assert scored(truth, model).source_r.min() > 0.98
    annealings = np.log(model.link_weight_[0]) / np.log(0.8)
    assert annealings == pytest.approx(round(annealings))


def test_subjects_who_lack_a_modality_still_sharpen_the_others(planted):
    truth = planted(n_subjects=80, snr_db=0)
    everyone, half = np.ones(80, bool), np.arange(80) % 2 == 0

    def accuracy(present):
        cohort = Cohort.from_arrays(
            [x[mask] for x, mask in zip(truth.data, present, strict=True)], present=present
        )
        model = AnyWayICA([4, 3, 5]).fit(cohort)
        assert [len(part) for part in model.loadings_] == [mask.sum() for mask in present]
        return best_matches(row_correlations(truth.sources[0], model.components_[0]))[1].mean()

    assert accuracy([everyone, everyone, half]) > accuracy([half] * 3) + 0.01
