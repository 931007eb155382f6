from .cross_validation import (
    compute_error_pct as compute_error_pct,
    compute_scores as compute_scores,
    cross_validate as cross_validate,
    get_interval_mpa as get_interval_mpa,
)
from .evaluation import (
    POOLED as POOLED,
    Evaluation as Evaluation,
    evaluate as evaluate,
    relabel_pure_titanium as relabel_pure_titanium,
)
from .protocols import (
    AGAINST as AGAINST,
    DEFAULT_PROTOCOL as DEFAULT_PROTOCOL,
    FOLD_COUNT as FOLD_COUNT,
    FOLD_FACTORIES as FOLD_FACTORIES,
    PROTOCOLS as PROTOCOLS,
    SEED_COUNT as SEED_COUNT,
    Fold as Fold,
    make_kfold_folds as make_kfold_folds,
    make_new_lab_folds as make_new_lab_folds,
    make_split_folds as make_split_folds,
)
