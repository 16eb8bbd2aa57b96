"""One module a kind of data: reading, masking, extraction and its feature space."""
