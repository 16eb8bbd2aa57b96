"""The script that a user would write without this package: NiftiMasker, PCA and FastICA, with no linkage."""

import sys
from pathlib import Path

import mne
import numpy as np
from common import pca_and_fastica
from nilearn.maskers import NiftiMasker

derivatives = Path(sys.argv[1])
data = []
for pattern in ("fmriprep/sub-*/anat/*_probseg.nii.gz", "nilearn/sub-*/*_statmap.nii.gz"):
    images = sorted(derivatives.glob(pattern))
    # The mask comes from a few subjects, which spares the script a pass over the files.
    masker = NiftiMasker(mask_strategy="background", dtype=np.float32, standardize=None).fit(images[:10])
    data.append(np.vstack([masker.transform(image) for image in images]))
files = sorted(derivatives.glob("mne-bids-pipeline/sub-*/eeg/*_ave.fif"))
erps = [mne.read_evokeds(file, 0, verbose="error").data.ravel() for file in files]
sources = pca_and_fastica([*data, np.array(erps, np.float32) * 1e6], [5, 4, 6])
print([part.shape for part in sources])
