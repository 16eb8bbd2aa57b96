"""One module a kind of data: reading, masking, extraction and its feature space."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from anyway_nipype.modalities.base import Modality
    from anyway_nipype.modalities.space import FeatureSpace

__all__ = ["KINDS", "FeatureSpace", "load_space", "modality_class"]

# A kind is the module of that name and its Modality subclass. Modules load on first use.
KINDS = {
    "volume": "Volume",
    "bold": "Bold",
    "surface": "Surface",
    "evoked": "Evoked",
    "eeg": "RawEEG",
    "table": "Table",
    "array": "Array",
}


def modality_class(kind: str) -> "type[Modality]":
    return getattr(import_module(f"{__name__}.{kind}"), KINDS[kind])


def load_space(folder: Path) -> "FeatureSpace":
    """Open what `FeatureSpace.save` wrote."""
    from anyway_nipype.modalities.space import read_fields

    kind, fields = read_fields(Path(folder))
    return modality_class(kind).space_class(**fields)


def __getattr__(name: str) -> Any:
    # On first use, so that reading the configuration doesn't wait for NumPy.
    if name == "FeatureSpace":
        return import_module(f"{__name__}.space").FeatureSpace
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
