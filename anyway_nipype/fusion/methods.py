"""Every fusion method, by the name that `--method` gives it."""

from typing import Any

from anyway_nipype.fusion.anyway import AnyWayICA
from anyway_nipype.fusion.cca_methods import MCCA, DrCCA
from anyway_nipype.fusion.estimator import FusionEstimator
from anyway_nipype.fusion.joint_methods import DSICA, JointICA, MCCAJointICA
from anyway_nipype.fusion.parallel_ica import ParallelICA

METHODS: dict[str, type[FusionEstimator]] = {
    "anyway": AnyWayICA,
    "jica": JointICA,
    "mcca": MCCA,
    "mcca-jica": MCCAJointICA,
    "parallel-ica": ParallelICA,
    "ds-ica": DSICA,
    "drcca": DrCCA,
}


def make_estimator(method: str, **params: Any) -> FusionEstimator:
    return METHODS[method](**params)
