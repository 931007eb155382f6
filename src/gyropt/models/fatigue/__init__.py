"""The hierarchical S-N model. docs/fatigue.md has its equations.

`likelihood` defines one curve, `prior` how curves vary, and `posterior` conditions them on tests.
`curve.FatigueCurve` answers queries, and `predictor.FatiguePredictor` fits one for a lab.
`learning` reads the tables into a predictor, and `request` selects the curve that a user means.
"""
