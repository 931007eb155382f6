from .lattice import (
    MESH_LIMIT as MESH_LIMIT,
    Lattice as Lattice,
    check_part_and_mesh as check_part_and_mesh,
    parse_mesh_format as parse_mesh_format,
)
from .mesher import Mesher as Mesher, validate_core_size as validate_core_size
from .sampling import compute_min_resolution as compute_min_resolution
