from .box_tree import (
    BoxTree as BoxTree,
    cross_vectors as cross_vectors,
    dot_vectors as dot_vectors,
    get_vector as get_vector,
    query_tree as query_tree,
    subtract_vectors as subtract_vectors,
)
from .connectivity import (
    Connectivity as Connectivity,
    compute_max_fragment_mm3 as compute_max_fragment_mm3,
    compute_max_void_mm3 as compute_max_void_mm3,
    estimate_connectivity as estimate_connectivity,
    has_sealed_pores as has_sealed_pores,
    validate_cohesion as validate_cohesion,
    validate_connectivity as validate_connectivity,
)
from .density import DensityField as DensityField
from .fields import GridField as GridField, build_uniform_axes as build_uniform_axes
from .fusion import OVERLAP_MM as OVERLAP_MM
from .infill import Infill as Infill
from .part import Part as Part, validate_cell_count as validate_cell_count
from .part_factory import (
    FieldSource as FieldSource,
    build_part as build_part,
    load_density_field as load_density_field,
)
from .part_id import compute_part_id as compute_part_id
from .polyhedron import (
    Polyhedron as Polyhedron,
    compute_triangle_areas as compute_triangle_areas,
    extract_mesh_arrays as extract_mesh_arrays,
)
from .primitives import Body as Body, Box as Box, Cylinder as Cylinder, Prism as Prism
from .ray_casting import cast_rays as cast_rays
from .shape import (
    FilePath as FilePath,
    Numbers as Numbers,
    Shape as Shape,
    compute_coupon_side_mm as compute_coupon_side_mm,
)
from .solid_files import read_solid as read_solid
from .thin_features import release_voxels as release_voxels
from .union_find import number_sets as number_sets, unite_sets as unite_sets
from .volume_fractions import compute_volume_fractions as compute_volume_fractions
from .walls import find_thinnest_wall as find_thinnest_wall
