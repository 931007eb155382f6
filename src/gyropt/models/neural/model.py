"""The paper's four networks as one model. They differ in their layers and initial weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast, get_args

import numpy as np
import pandas as pd

from gyropt.core import PROPERTIES, InputError
from gyropt.models.neural.ensemble import (
    DEGREES_OF_FREEDOM,
    CalibratedEnsemble,
    Calibration,
    Ensemble,
    make_group_folds,
)
from gyropt.models.neural.initialization import (
    draw_random_layers,
    pretrain_autoencoders,
    pretrain_layerwise,
)
from gyropt.models.neural.training import TrainingData, train_networks
from gyropt.models.per_architecture import (
    SOLID_MPA,
    Dataset,
    MinMaxScaler,
    PerArchitectureModel,
    Regressor,
)
from gyropt.models.prediction import Prediction
from gyropt.tables import compute_build_indices

Initialization = Literal["random", "autoencoders", "layer-wise"]
MAX_ENSEMBLE_SIZE = 500


@dataclass(eq=False)
class NeuralNetwork(PerArchitectureModel):
    """A tanh network trained by Rprop, from the settings to the properties over the solid's.

    As in MATLAB, both the inputs and the outputs are min–max scaled to ±1.

    Parameters
    ----------
    seed : int
    hidden : tuple of int
        The number of units in each hidden layer.
    start : {"random", "autoencoders", "layer-wise"}
        The initial weights: random, from stacked autoencoders, or from those and then a layer-wise
        pass. In each case, all layers then train together.
    epochs : int
        The maximum for that joint training.
    pretraining_epochs : int
        The maximum for each autoencoder, and for each layer of a layer-wise pass.
    patience : int
        Early stopping: if not 0, stop this many epochs after the validation error last fell.
    stopping_share : float
        The fraction of the rows that early stopping holds out for validation.
    ensemble : int
        The number of networks, each with its own seed. Two or more give intervals.
    keep_history : bool
        Whether to keep the weights at every epoch, for learning curves.

    Raises
    ------
    InputError
        If a parameter is out of range.
    """

    supports_ensemble = True

    hidden: tuple[int, ...] = (9, 9, 9)
    start: Initialization = "random"
    epochs: int = 1000
    pretraining_epochs: int = 1000
    patience: int = 0
    stopping_share: float = 0.15
    ensemble: int = 1
    keep_history: bool = False

    def __post_init__(self) -> None:
        self._validate_parameters()

    def get_ensemble(self, architecture: str) -> Ensemble:
        """Return the trained networks of one architecture."""
        self.check_fitted()
        regressor = self._get_regressor(architecture)
        if isinstance(regressor, CalibratedEnsemble):
            return regressor.ensemble
        return cast(Ensemble, regressor)

    def _validate_parameters(self) -> None:
        if not 1 <= self.ensemble <= MAX_ENSEMBLE_SIZE:
            raise InputError(
                f"ensemble must be between 1 and {MAX_ENSEMBLE_SIZE}, got {self.ensemble}.",
                field="ensemble",
            )
        if self.start not in get_args(Initialization):
            raise InputError(
                f"There is no start {self.start!r}.",
                f"Choose one of {', '.join(get_args(Initialization))}.",
                "start",
            )
        if min(self.hidden, default=0) < 1:
            raise InputError(
                f"hidden must list one or more positive layer sizes, got {self.hidden}.",
                field="hidden",
            )
        for name in ("epochs", "pretraining_epochs", "patience"):
            if (value := getattr(self, name)) < 0:
                raise InputError(f"{name} must be at least 0, got {value}.", field=name)
        if not 0 < self.stopping_share <= 0.5:
            raise InputError(
                f"stopping_share must be over 0 and at most 0.5, got {self.stopping_share}.",
                field="stopping_share",
            )

    def _fit_datasets(self, datasets: Sequence[Dataset]) -> Sequence[Regressor]:
        self._validate_parameters()  # set_params does not validate
        if self.ensemble == 1:
            return self._train_ensembles(datasets)
        return [self._train_calibrated_ensemble(dataset) for dataset in datasets]

    def _allocate_prediction(self, row_count: int) -> Prediction:
        median = np.full((row_count, len(PROPERTIES)), np.nan)
        return Prediction(median, median.copy() if self.ensemble > 1 else None, DEGREES_OF_FREEDOM)

    def _compute_build_indices(self, X: pd.DataFrame) -> np.ndarray:
        return compute_build_indices(X) if self.ensemble > 1 else super()._compute_build_indices(X)

    def _train_calibrated_ensemble(self, dataset: Dataset) -> CalibratedEnsemble:
        build_masks = make_group_folds(dataset.builds, self.seed)
        if not build_masks:  # too few builds to hold one out, so use the scatter between rows
            build_masks = make_group_folds(np.arange(len(dataset)), self.seed)
        masks = build_masks + make_group_folds(dataset.labs, self.seed)
        ensemble, *fold_ensembles = self._train_ensembles(
            [dataset, *(dataset[~mask] for mask in masks)]
        )
        folds = list(zip(fold_ensembles, (dataset[mask] for mask in masks), strict=True))
        build_folds, lab_folds = folds[: len(build_masks)], folds[len(build_masks) :]
        labs = list(pd.unique(dataset.labs))
        known_lab = Calibration.from_folds(build_folds, len(set(dataset.builds)))
        new_lab = Calibration.from_folds(lab_folds, len(labs)) if lab_folds else known_lab
        return CalibratedEnsemble(ensemble, labs, known_lab, new_lab)

    def _train_ensembles(self, datasets: Sequence[Dataset]) -> list[Ensemble]:
        """Train datasets × members as one batch. Each member has its own random stream."""
        scalers, data, rngs = [], [], []
        for dataset in datasets:
            input_scaler = MinMaxScaler.from_values(dataset.settings)
            output_scaler = MinMaxScaler.from_values(dataset.properties_mpa / SOLID_MPA)
            scalers.append((input_scaler, output_scaler))
            for member in range(self.ensemble):
                rngs.append(rng := np.random.default_rng([self.seed, member]))
                data.append(self._make_training_data(dataset, input_scaler, output_scaler, rng))

        sizes = (len(self.input_columns), *self.hidden, len(PROPERTIES))
        pretraining_limits = self.pretraining_epochs, self.patience
        if self.start == "random":
            networks = [draw_random_layers(sizes, rng) for rng in rngs]
        else:
            networks = pretrain_autoencoders(sizes, data, rngs, *pretraining_limits)
        if self.start == "layer-wise":
            networks = pretrain_layerwise(networks, data, *pretraining_limits)
        members = train_networks(
            networks,
            data,
            self.epochs,
            max_stalled_epochs=self.patience,
            keep_history=self.keep_history,
        )
        return [
            Ensemble(*scaler_pair, members[index * self.ensemble : (index + 1) * self.ensemble])
            for index, scaler_pair in enumerate(scalers)
        ]

    def _make_training_data(
        self,
        dataset: Dataset,
        input_scaler: MinMaxScaler,
        output_scaler: MinMaxScaler,
        rng: np.random.Generator,
    ) -> TrainingData:
        validation_count = 0
        if self.patience:
            dataset = dataset[rng.permutation(len(dataset))]
            validation_count = max(1, round(self.stopping_share * len(dataset)))
        targets = output_scaler.transform(dataset.properties_mpa / SOLID_MPA)
        return TrainingData(input_scaler.transform(dataset.settings), targets, validation_count)
