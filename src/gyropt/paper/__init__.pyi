from .designs import TARGETS_MPA as TARGETS_MPA
from .published import PUBLISHED_PREFIX as PUBLISHED_PREFIX
from .study import TABLE_NAMES as TABLE_NAMES, Reproduction as Reproduction
from .trials import ADDED as ADDED, ITERATION as ITERATION
from .validation_builds import VALIDATION_CREDIT as VALIDATION_CREDIT
