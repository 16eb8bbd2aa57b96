"""Finding files, participants, the configuration and extracted features."""
