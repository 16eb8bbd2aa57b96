"""What a finished analysis holds, read back from its output folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from anyway_nipype.modalities import FeatureSpace


@dataclass(frozen=True)
class ModalityResult:
    name: str
    space: FeatureSpace
    components: np.ndarray  # C x L, unit variance; row k < K belongs to link k + 1
    z_components: np.ndarray  # C x L, each row z-scored over features
    loadings: pd.DataFrame  # index participant_id, one column a component: IC01, IC02, ...
    # Index: component. Columns: link (1-based, or missing), variance_explained (a fraction),
    # stability_restarts, stability_resamples, top_subject, top_subject_share, dominated.
    summary: pd.DataFrame
    # Index: participant_id. Columns: size (norm of the centred data over the median's), outlier,
    # and whatever extraction recorded, such as coverage or n_trials.
    quality: pd.DataFrame
    # n_components, auto (bool) and, if auto: eigenvalues, thresholds (one an eigenvalue), capped.
    order: dict[str, Any]
    description: str  # methods sentences on its extraction


@dataclass(frozen=True)
class Results:
    applied: bool  # a stored model was applied to these subjects, not fitted on them
    modalities: list[ModalityResult]
    # A row a link and pair: link (1-based), modality_a, modality_b, n, r, r_heldout, r_heldout_low,
    # r_heldout_high, p_fwe, p_fwe_link, stability, holds. Steps that did not run leave NaN.
    # If applied: link, modality_a, modality_b, n, r_train, r, r_low, r_high, p_fwe, holds.
    linkage: pd.DataFrame
    exclusions: pd.DataFrame  # participant_id, modality, reason
    participants: pd.DataFrame  # index participant_id; the columns that the options name
    # modality, component, variable, term, n, beta, ci_low, ci_high, effect_size, effect_kind, p, p_fdr
    associations: pd.DataFrame
    null: pd.DataFrame  # a row a permutation; column "link1" holds the largest |r| that link 1 is tested on
    # options (of AnalysisOptions), n_subjects (with every modality), converged, n_iter,
    # objective (a value an iteration), link_weight, cautions (sentences), version.
    fit: dict[str, Any]
