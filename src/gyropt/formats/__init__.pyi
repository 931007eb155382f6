from .common_layer import (
    OPEN_DIRECTION as OPEN_DIRECTION,
    SLICE_FILE_SUFFIX as SLICE_FILE_SUFFIX,
    SLICE_UNIT_MM as SLICE_UNIT_MM,
    AsciiLayerEncoder as AsciiLayerEncoder,
    BinaryLayerEncoder as BinaryLayerEncoder,
    LayerEncoder as LayerEncoder,
)
from .point_table import read_point_table as read_point_table
from .polygon_mesh import (
    read_obj as read_obj,
    read_ply as read_ply,
    triangulate_mesh as triangulate_mesh,
)
from .stl import read_stl as read_stl, write_stl as write_stl
from .threemf_reader import read_3mf as read_3mf
from .threemf_writer import ModelObject as ModelObject, write_3mf as write_3mf
