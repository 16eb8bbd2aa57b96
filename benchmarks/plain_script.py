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
    masker = NiftiMasker(mask_strategy="background", dtype=np.float32).fit(images[:10])
    data.append(np.vstack([masker.transform(image) for image in images]))
erps = []
for file in sorted(derivatives.glob("mne-bids-pipeline/sub-*/eeg/*_ave.fif")):
    target, standard = mne.read_evokeds(file, ["target", "standard"], verbose="error")
    erps.append((target.data - standard.data).ravel())
sources = pca_and_fastica([*data, np.array(erps, np.float32) * 1e6], [8, 8, 8])
print([part.shape for part in sources])
