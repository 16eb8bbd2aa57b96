"""Join a per-subject Nipype workflow into the fusion.

    python after_preprocessing.py 'data/{subject}_gm.nii.gz' 'data/{subject}_con.nii.gz' out 01 02 03 ...

Smoothing stands in for your own preprocessing: any node that gives one file a subject will do.
"""

import sys
from pathlib import Path

from nipype import Function, IdentityInterface, JoinNode, Node, SelectFiles, Workflow

from anyway_nipype.dataset.config import Config
from anyway_nipype.workflows import init_anyway_wf


def smooth(in_file):
    # A Function node is run from its source text, so it imports what it needs.
    from pathlib import Path

    import nibabel.processing

    out_file = str(Path("smoothed.nii.gz").absolute())
    nibabel.processing.smooth_image(nibabel.load(in_file), fwhm=4).to_filename(out_file)
    return out_file


def init_study_wf(patterns: dict[str, str], subjects: list[str], output_dir: Path) -> Workflow:
    names = list(patterns)
    each = Node(IdentityInterface(["subject"]), name="each", iterables=("subject", subjects))
    select = Node(SelectFiles(patterns), name="select")
    join = JoinNode(IdentityInterface(["subjects", *names]), joinsource="each", name="join")
    fusion = init_anyway_wf(Config(output_dir=output_dir), connected=names)

    workflow = Workflow(name="study_wf", base_dir=str(output_dir / "work"))
    workflow.connect([
        (each, select, [("subject", "subject")]),
        (each, join, [("subject", "subjects")]),
        (join, fusion, [(field, f"inputnode.{field}") for field in ["subjects", *names]]),
    ])  # fmt: skip
    for name in names:
        smoothing = Node(Function(["in_file"], ["out_file"], smooth), name=f"smooth_{name}")
        workflow.connect([(select, smoothing, [(name, "in_file")]), (smoothing, join, [("out_file", name)])])
    return workflow


if __name__ == "__main__":
    gm, contrast, output_dir = (Path(argument).absolute() for argument in sys.argv[1:4])
    init_study_wf({"gm": str(gm), "contrast": str(contrast)}, sys.argv[4:], output_dir).run()
