"""The anyway and anyway-nipype commands."""
