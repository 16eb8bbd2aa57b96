import json
import os
import subprocess
import sysconfig
from pathlib import Path

import mne
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from mne_bids import BIDSPath, read_raw_bids
from nilearn.glm.first_level import FirstLevelModel
from scipy import stats

from anyway_nipype.errors import OutputError, UsageError
from anyway_nipype.simulation import sources
from anyway_nipype.simulation.bids import TRUTH, simulate_dataset


@pytest.fixture(scope="module")
def ready(tmp_path_factory):
    return simulate_dataset(tmp_path_factory.mktemp("ready"), 40, resolution=10)


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    return simulate_dataset(tmp_path_factory.mktemp("raw"), 2, resolution=10, raw=True)


def loadings(root, name):
    return pd.read_csv(root / TRUTH / f"{name}_loadings.tsv", sep="\t", index_col=0).to_numpy()


def true_maps(root, name):
    data = nib.load(root / TRUTH / f"{name}_sources.nii.gz").get_fdata()
    return data.reshape(-1, data.shape[-1]).T


def true_waves(root):
    return np.array([wave.data.ravel() for wave in mne.read_evokeds(root / TRUTH / "erp_sources-ave.fif")])


@pytest.mark.parametrize("route", ["ready", "raw"])
def test_is_valid_bids(route, request):
    validator = Path(sysconfig.get_path("scripts"), "bids-validator-deno")
    command = [validator, request.getfixturevalue(route), "--format", "json"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"DENO_NO_UPDATE_CHECK": "1"})
    issues = json.loads(done.stdout)["issues"]["issues"]
    assert [issue for issue in issues if issue["severity"] == "error"] == []


@pytest.mark.parametrize(
    ("name", "pattern"), [("gm", "*_probseg.nii.gz"), ("contrast", "*_statmap.nii.gz"), ("erp", "*_ave.fif")]
)
def test_files_hold_the_ground_truth(ready, name, pattern):
    files = sorted((ready / "derivatives").rglob(pattern))
    if name == "erp":
        data, truth = [mne.read_evokeds(file)[0].data.ravel() for file in files], true_waves(ready)
    else:
        data, truth = [nib.load(file).get_fdata().ravel() for file in files], true_maps(ready, name)
    found = np.array(data) @ np.linalg.pinv(truth)
    assert stats.pearsonr(found, loadings(ready, name)).statistic.min() > 0.99


def test_sources_are_sparse_and_nearly_uncorrelated(ready):
    brain = sources.Anatomy.at(10).brain.ravel()
    for rows in true_maps(ready, "gm")[:, brain], true_maps(ready, "contrast")[:, brain], true_waves(ready):
        assert stats.kurtosis(rows, axis=1).min() > 10
        assert np.abs(np.corrcoef(rows) - np.eye(len(rows))).max() < 0.1


def test_patients_load_lower_on_the_first_link(ready):
    patient = pd.read_csv(ready / "participants.tsv", sep="\t").group == "patient"
    first = loadings(ready, "gm")[:, 0]
    assert stats.ttest_ind(first[patient], first[~patient], alternative="less").pvalue < 0.05


def test_a_glm_on_the_bold_gives_the_planted_contrast(raw):
    bold, mask = (next(raw.rglob(f"sub-001*_{suffix}.nii.gz")) for suffix in ("bold", "mask"))
    events = raw / "sub-001/func/sub-001_task-oddball_events.tsv"
    model = FirstLevelModel(t_r=2, mask_img=mask).fit(bold, pd.read_csv(events, sep="\t"))
    effect = model.compute_contrast("target - standard", output_type="effect_size").get_fdata().ravel()
    planted = (1 + loadings(raw, "contrast")[0]) @ true_maps(raw, "contrast")
    assert np.corrcoef(effect, planted)[0, 1] > 0.6


def test_averaging_the_raw_eeg_gives_the_planted_erp(raw):
    recording = read_raw_bids(BIDSPath("001", task="oddball", datatype="eeg", root=raw), verbose="error")
    erp = mne.Epochs(recording, tmin=-0.2, tmax=0.8)["target"].average()
    planted = (2 + loadings(raw, "erp")[0]) @ true_waves(raw)
    assert np.corrcoef(erp.data.ravel(), planted)[0, 1] > 0.8
    assert erp.get_montage() is not None


def test_the_same_request_leaves_the_files_alone_and_another_is_refused(ready):
    before = {file: file.stat().st_mtime_ns for file in ready.rglob("*")}
    simulate_dataset(ready, 40, resolution=10)
    with pytest.raises(OutputError, match="new folder"):
        simulate_dataset(ready, 40, seed=1, resolution=10)
    assert before == {file: file.stat().st_mtime_ns for file in ready.rglob("*")}


@pytest.mark.parametrize("settings", [{"n_subjects": 0}, {"resolution": 0}, {"resolution": 50}, {"seed": -1}])
def test_impossible_settings_are_refused(tmp_path, settings):
    with pytest.raises(UsageError):
        simulate_dataset(tmp_path, **settings)
