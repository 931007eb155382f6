from .api.device_recording import record_devices as record_devices
from .api.fatigue import fatigue as fatigue
from .api.lattices import coupon as coupon, lattice as lattice
from .api.model_update import record as record
from .api.slicing import slices as slices
from .app.server import serve as serve
from .core.alloy import Alloy as Alloy, Solid as Solid
from .core.errors import InputError as InputError, OutOfReach as OutOfReach
from .core.parallel import Workers as Workers
from .core.surface import Surface as Surface
from .curves.analysis import curve as curve
from .curves.devices import analyze_devices as analyze_devices
from .evaluation.evaluation import evaluate as evaluate
from .geometry.shape import Shape as Shape
from .models.fatigue.learning import learn_fatigue as learn_fatigue
from .models.predict import predict as predict
from .models.predictor import learn as learn
from .optimization.design import design as design
from .optimization.fatigue_planning import plan_fatigue as plan_fatigue
from .optimization.planning import plan as plan
from .optimization.problem import Limits as Limits
from .optimization.target import Target as Target
from .paper.study import reproduce as reproduce
from .physics.melt_pool import Laser as Laser
from .report.curves import save_curves as save_curves
from .report.design import save_design as save_design
from .report.devices import save_devices as save_devices
from .report.evaluation import save_evaluation as save_evaluation
from .report.fatigue import save_fatigue as save_fatigue, save_fatigue_plan as save_fatigue_plan
from .report.layer_figure import layers_png as layers_png
from .report.plan import save_plan as save_plan
from .report.preview import lattice_png as lattice_png
from .report.reproduction import save_reproduction as save_reproduction
from .report.simulation import save_simulation as save_simulation
from .simulation.export import export_model as export_model
from .simulation.part_simulation import simulate_part as simulate_part
from .slicing.machine import Machine as Machine
from .slicing.slicer import Slicer as Slicer
from .tables.summary import data as data
from .tables.table import load_tests as load_tests
from .unit_cell.simulation import simulate as simulate, simulate_sweep as simulate_sweep

__version__: str
from .tables.sheet.column_mapping import with_columns as with_columns
