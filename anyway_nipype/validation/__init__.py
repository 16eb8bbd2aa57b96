"""Which links are real: held-out linkage, permutations, stability and associations."""
