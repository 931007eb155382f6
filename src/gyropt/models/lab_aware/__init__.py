"""The default model: a hierarchical Bayesian regression of shared trends and per-lab terms.

`labs` indexes the tests' groups and `specimens` computes their physical inputs. `terms` maps
weights to latent quantities, and `readings` maps those to measurements. `posterior` fits the
weights, with `ridge` as its linear solver.
"""
