"""The example data sets and untidy inputs through the commands."""

import shutil
from pathlib import Path

import pytest

from anyway_nipype.cli import bids_app
from anyway_nipype.dataset.tsv import read_tsv
from anyway_nipype.simulation.bids import simulate_dataset
from anyway_nipype.simulation.recovery import score_outputs

EXAMPLES = Path(__file__).parents[2] / "bids_examples"
QUICK = [
    "--plugin",
    "Linear",
    "--no-report",
    "--n-permutations",
    "0",
    "--n-restarts",
    "0",
    "--n-resamples",
    "0",
]


def run(bids_dir, output_dir, *flags):
    return bids_app.main([str(argument) for argument in (bids_dir, output_dir, "group", *QUICK, *flags)])


@pytest.mark.parametrize("name", ["ready_made", "raw"])
def test_an_example_runs_with_its_configuration(tmp_path, name):
    assert run(EXAMPLES / name, tmp_path, "--config", EXAMPLES / f"{name}.toml") == 0
    assert score_outputs(EXAMPLES / name, tmp_path).loading_r.min() > 0.9


def test_the_links_are_recovered_from_raw_eeg_and_bold(tmp_path):
    data = simulate_dataset(tmp_path / "data", n_subjects=30, resolution=14, raw=True)
    choices = ["fmri.contrast=target - standard", "erp.condition=target - standard"]
    assert run(data, tmp_path / "out", "--n-components", 5, 6, 4, "--modality-option", *choices) == 0
    scores = score_outputs(data, tmp_path / "out")
    assert scores.links_correct
    assert scores.loading_r.min() > 0.98


def test_everyone_left_out_is_listed_and_counted(tmp_path, capsys):
    data = shutil.copytree(EXAMPLES / "ready_made", tmp_path / "data")
    (grey,) = data.glob("derivatives/fmriprep/sub-001/anat/*")
    grey.rename(grey.with_name("sub-001_label-GM_probseg.nii.gz"))
    shutil.rmtree(data / "derivatives/nilearn/sub-002")
    for folder in data.glob("derivatives/*/sub-003"):
        shutil.rmtree(folder)
    assert run(data, tmp_path / "out", "--n-components", 3) == 0
    exclusions = read_tsv(tmp_path / "out/group/exclusions.tsv")
    assert sorted(set(exclusions.participant_id)) == ["sub-001", "sub-002", "sub-003"]
    assert "native space" in exclusions.set_index(["participant_id", "modality"]).reason["sub-001", "gm"]
    assert "Subjects excluded: 3" in capsys.readouterr().out
