"""A module per algorithm, named as in the registry, each with `fit(problem, params) -> Fit`."""
