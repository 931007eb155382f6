from .design import Design as Design
from .fatigue_planning import FatiguePlan as FatiguePlan
from .objective import CandidateEvaluation as CandidateEvaluation
from .planning import Plan as Plan
from .problem import ANY_SURFACE as ANY_SURFACE, Limits as Limits
from .search_space import SETTING_STEPS as SETTING_STEPS
from .sensitivity import (
    PowerSpeedMap as PowerSpeedMap,
    compute_offset_density_pct as compute_offset_density_pct,
    get_change_column as get_change_column,
    vary_candidate as vary_candidate,
)
from .target import Target as Target
