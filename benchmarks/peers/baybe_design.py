"""BayBE fits the sheet rows of a table, on logarithms, and proposes five settings for 6 GPa."""

import sys
import time

import botorch  # noqa: F401  (BayBE would load it later, while it is being timed)
import numpy as np
import pandas as pd
from baybe import Campaign
from baybe.parameters import NumericalContinuousParameter
from baybe.searchspace import SearchSpace
from baybe.targets import NumericalTarget

FREE_SETTINGS = ["laser_power_w", "scan_speed_mm_s", "hatch_spacing_mm"]
FREE_SETTINGS += ["relative_density_pct", "unit_cell_size_mm"]
MODULUS = "youngs_modulus_mpa"

start = time.perf_counter()
tests = pd.read_csv(sys.argv[1])
log_tests = np.log(tests.loc[tests["architecture"] == "sheet", [*FREE_SETTINGS, MODULUS]])
space = SearchSpace.from_product(
    [
        NumericalContinuousParameter(name, (log_tests[name].min(), log_tests[name].max()))
        for name in FREE_SETTINGS
    ]
)
target = NumericalTarget.match_bell(MODULUS, match_value=np.log(6000), sigma=0.1)
campaign = Campaign(space, target.to_objective())
campaign.add_measurements(log_tests)
print(np.exp(campaign.recommend(batch_size=5)))
print(time.perf_counter() - start)
