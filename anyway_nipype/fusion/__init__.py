"""Arrays in, arrays out: reduction, densities, linkage, solvers and estimators."""
