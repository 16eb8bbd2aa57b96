"""The one TSV writer and its inverse. They live a layer down, where feature spaces use them too."""

from anyway_nipype.modalities.tsv import read_tsv, write_tsv

__all__ = ["read_tsv", "write_tsv"]
