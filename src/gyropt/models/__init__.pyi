from .base import Model as Model, single_blas_thread as single_blas_thread
from .context import (
    PredictionContext as PredictionContext,
    get_conditions as get_conditions,
    substitute_definitions as substitute_definitions,
)
from .devices.calibration import (
    DeviceCalibration as DeviceCalibration,
    calibrate_devices as calibrate_devices,
    describe_unused_devices as describe_unused_devices,
)
from .fatigue.curve import (
    MAX_LIFE_CYCLES as MAX_LIFE_CYCLES,
    FatigueCurve as FatigueCurve,
    sample_lives as sample_lives,
)
from .fatigue.learning import UNNAMED_LAB as UNNAMED_LAB, learn_fatigue as learn_fatigue
from .fatigue.likelihood import evaluate_curve as evaluate_curve
from .fatigue.notes import iter_curve_notes as iter_curve_notes
from .fatigue.predictor import (
    FatigueLattice as FatigueLattice,
    FatigueMaterial as FatigueMaterial,
    FatiguePredictor as FatiguePredictor,
)
from .fatigue.request import CurveSelection as CurveSelection, select_curve as select_curve
from .lab_aware.model import LabAware as LabAware
from .lab_aware.readings import MEASURED as MEASURED, READINGS as READINGS
from .log_normal import LogNormal as LogNormal
from .neural.model import NeuralNetwork as NeuralNetwork
from .notes import collect_notes as collect_notes, explain_new_lab as explain_new_lab
from .per_architecture import SOLID_MPA as SOLID_MPA, PerArchitectureModel as PerArchitectureModel
from .prediction import Prediction as Prediction
from .predictor import INPUTS as INPUTS, Predictor as Predictor, learn as learn
from .ranges import compute_ranges as compute_ranges, is_within_ranges as is_within_ranges
from .registry import (
    BASELINE_NAMES as BASELINE_NAMES,
    DEFAULT_MODEL as DEFAULT_MODEL,
    LAB_MODEL_NAMES as LAB_MODEL_NAMES,
    MODEL_NAMES as MODEL_NAMES,
    MODELS as MODELS,
    NETWORK_NAMES as NETWORK_NAMES,
    PAPER_MODELS as PAPER_MODELS,
    load_model_class as load_model_class,
    make_model as make_model,
)
