from .conditions import (
    BoundaryConditions as BoundaryConditions,
    build_load_cases as build_load_cases,
)
from .contact import Contact as Contact
from .convergence import HOMOGENIZED as HOMOGENIZED, solve_part as solve_part
from .critical_stress import (
    SOLID_RADIUS_MM as SOLID_RADIUS_MM,
    CriticalStress as CriticalStress,
    solve_critical_stress as solve_critical_stress,
)
from .export import validate_export_paths as validate_export_paths
from .export.abaqus import write_material_card as write_material_card
from .export.vtk import write_part as write_part
from .loading import NoLoadPathError as NoLoadPathError
from .materials import PartMaterial as PartMaterial
from .model import MeshSolution as MeshSolution, PartModel as PartModel
from .part_simulation import PartSimulation as PartSimulation
from .refinement import refine_homogenized as refine_homogenized
from .regions import PartRegions as PartRegions
from .response import CORE as CORE, FRAME as FRAME, PartResponse as PartResponse
from .scale_separation import (
    MIN_THICKNESS_CELLS as MIN_THICKNESS_CELLS,
    HomogenizationError as HomogenizationError,
)
from .surface_loads import Load as Load, Support as Support
from .voxelization import voxelize as voxelize
