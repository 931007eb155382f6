"""Minimal analysis of one known export layout: pandas, then a linear fit in a fixed window.

The header row, columns, units and dimensions are hard-coded, and nothing is validated.
"""

import json
import sys

import numpy as np
import pandas as pd

data = pd.read_csv(sys.argv[1], skiprows=7, names=["s", "mm", "kN"])
strain, stress = data["mm"].to_numpy() / 15, data["kN"].to_numpy() * 1000 / 225
peak = np.argmax(stress[strain < 0.15])
window = (np.arange(len(stress)) < peak) & (stress > 0.2 * stress[peak])
window &= stress < 0.7 * stress[peak]
modulus, intercept = np.polyfit(strain[window], stress[window], 1)
strain = strain + intercept / modulus
result = {
    "youngs_modulus_mpa": modulus,
    "yield_strength_mpa": stress[np.argmax(stress < modulus * (strain - 0.002))],
    "plateau_stress_mpa": stress[(strain > 0.2) & (strain < 0.4)].mean(),
}
print(json.dumps({"specimens": [result]}))
