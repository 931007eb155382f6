from .melt_pool import (
    DEFAULT_LASER as DEFAULT_LASER,
    STABLE_KEYHOLE_NUMBER as STABLE_KEYHOLE_NUMBER,
    Laser as Laser,
    MeltPool as MeltPool,
)
from .part_checks import check_part as check_part, find_thin_walls as find_thin_walls
from .printability import (
    CHECKS as CHECKS,
    MELT_CHECKS as MELT_CHECKS,
    MIN_THROAT_MM as MIN_THROAT_MM,
    MIN_WALL_MM as MIN_WALL_MM,
    NOT_CHECKED as NOT_CHECKED,
    compute_margins as compute_margins,
    find_proven_settings as find_proven_settings,
    validate_min_wall as validate_min_wall,
)
