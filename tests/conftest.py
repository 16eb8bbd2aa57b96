import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("ANYWAY_TEST_DATA")
    if not folder:
        pytest.skip("ANYWAY_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def planted():
    """Makes small linked data sets with Laplace sources, or with those that `draw` gives."""
    import numpy as np

    from anyway_nipype.simulation import scenarios

    def make(orders=(4, 3, 5), n_subjects=200, seed=0, *, n_features=(1500, 1200, 900), snr_db=20, **options):
        rng = np.random.default_rng(seed)
        draw = options.pop("draw", lambda rng, size: rng.laplace(size=size))
        change = options.pop("change", lambda loadings, rng: loadings)
        sources = [
            scenarios.standardize_rows(draw(rng, size)) for size in zip(orders, n_features, strict=False)
        ]
        loadings = scenarios.linked_loadings(n_subjects, orders, rng, **{"r_range": (0.5, 0.8), **options})
        return scenarios.mix(sources, change(loadings, rng), snr_db, rng)

    return make


@pytest.fixture(scope="session")
def scored():
    from anyway_nipype.simulation.scores import score

    return lambda truth, fit, n_links=None: score(
        truth.sources, truth.loadings, fit.components_, fit.loadings_, n_links
    )
