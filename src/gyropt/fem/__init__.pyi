from .adaptivity import SizeField as SizeField
from .element import (
    CORNERS as CORNERS,
    VOIGT as VOIGT,
    compute_affine_displacement as compute_affine_displacement,
)
from .hexahedra import (
    BENDING as BENDING,
    ElementState as ElementState,
    Hexahedra as Hexahedra,
    Materials as Materials,
)
from .load_case import (
    LoadCase as LoadCase,
    Springs as Springs,
    compute_resultant as compute_resultant,
    compute_rigid_motions as compute_rigid_motions,
)
from .material import (
    build_stiffness_matrix as build_stiffness_matrix,
    compute_isotropic_moduli as compute_isotropic_moduli,
    compute_von_mises as compute_von_mises,
)
from .octree import (
    OctreeGrid as OctreeGrid,
    OctreeMesh as OctreeMesh,
    compute_ancestor_keys as compute_ancestor_keys,
    compute_child_keys as compute_child_keys,
    is_member as is_member,
    pack_keys as pack_keys,
    unpack_keys as unpack_keys,
)
from .periodic import PeriodicCell as PeriodicCell
from .solvers import dot as dot
from .system import ElasticSystem as ElasticSystem, Equilibrium as Equilibrium
from .yielding import (
    YIELD_OFFSET as YIELD_OFFSET,
    CellLoading as CellLoading,
    LoadPoint as LoadPoint,
    LoadStepping as LoadStepping,
    solve_to_yield as solve_to_yield,
)
