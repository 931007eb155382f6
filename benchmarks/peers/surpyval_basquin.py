"""Fit Basquin's line with log-normal lives by SurPyval: print the fit and its seconds as JSON."""

import json
import sys
import timeit

import numpy as np
from surpyval import LogNormalAFT

amplitudes, cycles, is_runout = np.loadtxt(sys.argv[1], delimiter=",", unpack=True)
log_ratios = np.log(amplitudes / np.median(amplitudes))[:, None]


def fit_model():
    return LogNormalAFT.fit(cycles, log_ratios, c=is_runout.astype(int))


log_life, log_scatter, exponent = fit_model().params
result = {
    "exponent": exponent,
    "log_life_scatter": log_scatter,
    "strength": np.median(amplitudes) * np.exp((log_life - np.log(1e6)) / exponent),
    "seconds": min(timeit.repeat(fit_model, number=1, repeat=5)),
}
print(json.dumps(result))
