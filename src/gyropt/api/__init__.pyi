from .fatigue import FatigueAnalysis as FatigueAnalysis
from .lattices import Lattice as Lattice, coupon as coupon
from .model_update import Recording as Recording, record as record
from .slicing import slice_candidate as slice_candidate
