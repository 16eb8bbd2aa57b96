"""Run the fit node alone on your own matrices: .npy files with the same subjects in the same rows.

python fit_node.py work 6 gm.npy fmri.npy eeg.npy
"""

import sys
from pathlib import Path

from nipype import Node

from anyway_nipype.interfaces import FitMatrices

if __name__ == "__main__":
    work_dir, n_components, *matrices = sys.argv[1:]
    fit = Node(FitMatrices(matrices=matrices, n_components=int(n_components)), name="fit")
    fit.base_dir = str(Path(work_dir).absolute())
    print(fit.run().outputs)
