"""Error rates and power of the validation, and the accuracy of the automatic order.

python benchmarks/inference.py [errors] [power] [order] [missing] [--runs 200] [--first-seed 3000]
"""

from argparse import ArgumentParser
from collections.abc import Iterator
from itertools import product

import numpy as np
from common import each, print_table
from scipy import ndimage, stats

from anyway_nipype import AnyWayICA
from anyway_nipype.fusion.cohort import Cohort
from anyway_nipype.fusion.matrix import CentredMatrix
from anyway_nipype.fusion.order import estimate_order
from anyway_nipype.fusion.similarity import best_matches, row_correlations
from anyway_nipype.simulation import scenarios
from anyway_nipype.validation.correlation import pair_values
from anyway_nipype.validation.heldout import held_out_linkage
from anyway_nipype.validation.permutation import permutation_test

ORDERS = [5, 4, 6]
MAPS, TABLES = (1500, 1000, 600), (60, 50, 40)
N_PERMUTATIONS = 199
N_SITES = 5


def fitted(
    seed: int, n_subjects: int, n_links: int, r: float, sites: bool, n_features: tuple, orders: list = ORDERS
) -> tuple[AnyWayICA, Cohort, list[np.ndarray]]:
    rng = np.random.default_rng(seed)
    if n_features == TABLES:
        sources = [
            scenarios.standardize_rows(rng.laplace(size=size)) for size in zip(orders, TABLES, strict=True)
        ]
    else:
        sources = scenarios.paper_sources(orders, rng, n_features=n_features)
    loadings = scenarios.linked_loadings(n_subjects, orders, rng, n_links, (r, r))
    site = np.eye(N_SITES)[np.arange(n_subjects) % N_SITES][:, 1:] if sites else None
    if sites:
        loadings = [part + site @ rng.standard_normal((N_SITES - 1, part.shape[1])) for part in loadings]
    cohort = Cohort.from_arrays(scenarios.mix(sources, loadings, 10, rng).data, site)
    return AnyWayICA(orders).fit(cohort), cohort, sources


def errors(seeds: range) -> None:
    def rows() -> Iterator[list]:
        for n_features, n_links, n_subjects, sites in product(
            [MAPS, TABLES], [0, 2], [40, 200], [False, True]
        ):
            if n_features == TABLES and not sites:
                continue
            rejected, held_out, missed = 0, [], []
            for seed in seeds:
                model, cohort, _ = fitted(seed, n_subjects, n_links, 0.8, sites, n_features)
                p_values = pair_values(permutation_test(model, N_PERMUTATIONS, random_state=seed).p_fwe)
                rejected += (p_values[n_links:] <= 0.05).any()
                if not n_links:
                    found = held_out_linkage(model, cohort)
                    held_out.append(pair_values(found.r * np.sign(model.linkage_)).mean(axis=1))
                    missed.append(pair_values((found.low > 0) | (found.high < 0)).mean())
            case = ["maps" if n_features == MAPS else "tables", n_links, n_subjects, "yes" if sites else "no"]
            centred = (
                [np.mean(held_out), np.mean(held_out, axis=0)[0], 1 - np.mean(missed)] if held_out else []
            )
            yield [
                *case,
                f"{rejected / len(seeds):.3f}",
                *([f"{value:z.3f}" for value in centred] or [""] * 3),
            ]

    low, high = np.array(stats.binom.interval(0.95, len(seeds), 0.05)) / len(seeds)
    header = ["Data", "Links at r = 0.8", "N", "Site effect", "Rate of any false `p_fwe <= 0.05`"]
    header += ["Mean held-out r", "The same for link 1", "Intervals that hold 0"]
    print_table(f"Error rates ({len(seeds)} runs; 0.05 gives {low:.3f} to {high:.3f})", header, rows())


def power(seeds: range) -> None:
    def rows() -> Iterator[list]:
        for orders in ([8, 9], [8, 7, 9]):
            found = []
            for seed in seeds:
                model, _, sources = fitted(seed, 200, 1, 0.5, False, MAPS, orders)
                link = np.abs(row_correlations(sources[0][:1], model.components_[0])).argmax()
                p_values = pair_values(permutation_test(model, N_PERMUTATIONS, random_state=seed).p_fwe)
                found.append(link < len(p_values) and (p_values[link] <= 0.05).all())
            yield [orders, f"{np.mean(found):.3f}"]

    print_table("Power for one link of r = 0.5 at N = 200", ["Orders", "Every pair significant"], rows())


def order(seeds: range) -> None:
    side = 28

    def miss(seed: int, n_subjects: int, snr_db: int, fwhm: int) -> int:
        rng = np.random.default_rng(seed)
        true_order = rng.integers(3, 10 if n_subjects < 100 else 16)
        sources = scenarios.blob_maps(true_order, side**3, rng).astype(np.float32)
        signal = rng.standard_normal((n_subjects, true_order), np.float32) @ sources
        noise = rng.standard_normal((n_subjects, side, side, side), np.float32)
        noise = ndimage.gaussian_filter(noise, fwhm / 2.355, axes=(1, 2, 3)).reshape(signal.shape)
        data = signal + noise * np.float32(signal.std() / noise.std() * 10 ** (-snr_db / 20))
        return abs(estimate_order(CentredMatrix.of(data)).order - true_order)

    def rows() -> Iterator[list]:
        for n_subjects, snr_db in product([40, 200, 500], [0, 10]):
            within = [
                np.mean([miss(s, n_subjects, snr_db, fwhm) <= 1 for s in seeds[::5]]) for fwhm in (0, 2, 4)
            ]
            yield [n_subjects, snr_db, *(f"{share:.2f}" for share in within)]

    header = ["N", "SNR (dB)", "White noise", "FWHM 2 voxels", "FWHM 4 voxels"]
    print_table(f"Automatic order within one of the truth ({len(seeds[::5])} runs)", header, rows())


def missing(seeds: range) -> None:
    recovered = {"drop": [], "keep": []}
    for seed in seeds[::20]:
        truth = scenarios.paper_scenario((8, 7, 9), 100, 0, seed)
        everyone, half = np.ones(100, bool), np.arange(100) < 50
        for rule, present in [("drop", [half] * 3), ("keep", [everyone, everyone, half])]:
            data = [matrix[mask] for matrix, mask in zip(truth.data, present, strict=True)]
            model = AnyWayICA([8, 7, 9]).fit(Cohort.from_arrays(data, present=present))
            pairs = zip(truth.sources, model.components_, strict=True)
            recovered[rule].append([best_matches(row_correlations(*pair))[1].mean() for pair in pairs])
    rows = [[rule, each(np.mean(values, axis=0))] for rule, values in recovered.items()]
    print_table("Half of 100 subjects lack EEG, 0 dB", ["`--missing`", "Source r (sMRI, fMRI, EEG)"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (errors, power, order, missing)}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=3000)
    given = parser.parse_args()
    for name in given.parts:
        parts[name](range(given.first_seed, given.first_seed + given.runs))
