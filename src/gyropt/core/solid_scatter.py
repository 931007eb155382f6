"""How the solid metal of a printed frame varies from one lab and build to another."""

from gyropt.core.alloy import TI64, Alloy
from gyropt.core.interval import Interval

# Tensile yield strength of Ti-6Al-4V in MPa, over one median for each paper in FatigueData-AM2022.
# docs/alloys.md has the counts. Any other condition gets the span of all three.
_TI64_YIELD_MPA = {
    "as built": (816, 1066, 1107),
    "stress-relieved": (849, 991, 1143),
    "HIP": (833, 870, 972),
}
_TI64_ANY_CONDITION_MPA = 816, TI64.solid.yield_strength_mpa, 1143
# Assumed, for lack of data: as wide as that of Ti-6Al-4V in any condition.
OTHER_STRENGTH_SCATTER = Interval(0.84, 1, 1.18)
# Assumed: about 106 to 122 GPa for Ti-6Al-4V.
MODULUS_SCATTER = Interval(0.93, 1, 1.07)


def get_strength_scatter(alloy: Alloy, condition: str | None) -> Interval[float]:
    """Return the yield strength of printed solid metal, divided by the alloy's nominal one."""
    if alloy != TI64:
        return OTHER_STRENGTH_SCATTER
    values_mpa = _TI64_YIELD_MPA.get(condition or "", _TI64_ANY_CONDITION_MPA)
    return Interval(*(value / TI64.solid.yield_strength_mpa for value in values_mpa))
