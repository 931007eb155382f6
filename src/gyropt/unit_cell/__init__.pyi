from .cell import UnitCell as UnitCell, format_lattice_title as format_lattice_title
from .homogenization import Stiffness as Stiffness, Strength as Strength
from .lattice_type import (
    PRINTED_MODULUS_RATIO as PRINTED_MODULUS_RATIO,
    LatticeType as LatticeType,
    group_by_lattice_type as group_by_lattice_type,
)
from .level_set import LevelSet as LevelSet
from .simulation import Simulation as Simulation, Sweep as Sweep
from .sizes import compute_log_wall_growth as compute_log_wall_growth
from .voxel_model import validate_discretization as validate_discretization
from .yield_surface import (
    compute_directions as compute_directions,
    compute_strength_ratios as compute_strength_ratios,
)
