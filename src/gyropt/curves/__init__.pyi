from .analysis import curve as curve
from .devices import DeviceCurves as DeviceCurves, DeviceTest as DeviceTest
from .quantities import PLATEAU_END_RATIO as PLATEAU_END_RATIO, YIELD_OFFSET as YIELD_OFFSET
from .results import (
    SIZE_LABELS as SIZE_LABELS,
    Curves as Curves,
    Specimen as Specimen,
    format_sizes as format_sizes,
    select_unconfirmed_sizes as select_unconfirmed_sizes,
)
