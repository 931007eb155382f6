from .job import (
    PartInstance as PartInstance,
    write_slice_file as write_slice_file,
)
from .machine import (
    BUILD_TIME as BUILD_TIME,
    DEFAULT_MACHINE as DEFAULT_MACHINE,
    LASER_TIME as LASER_TIME,
    Machine as Machine,
    estimate_build_time as estimate_build_time,
)
from .result import Slices as Slices
from .slicer import SlicedLayer as SlicedLayer, Slicer as Slicer
