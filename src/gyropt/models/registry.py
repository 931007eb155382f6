"""Models by name. Each module is imported on first use, as some need scikit-learn or Numba."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gyropt.core import InputError

if TYPE_CHECKING:
    from gyropt.models.base import Model


@dataclass(frozen=True)
class ModelSpec:
    """A one-sentence description, a class's path under `gyropt.models`, and its parameters."""

    description: str
    class_path: str
    parameters: dict[str, Any] = field(default_factory=dict)


_LAB_MODELS = {
    "lab-aware": ModelSpec(
        "gyropt's own model, which starts from the ideal lattice and learns how the laser, and "
        "each lab's machine and test rig, move the results away from it.",
        "lab_aware.model.LabAware",
    ),
    "lab-ratio": ModelSpec(
        "The ideal lattice's value, times the mean ratio of measured to ideal in that lab's tests.",
        "scaling_laws.LabRatio",
    ),
}
_NETWORK_CLASS = "neural.model.NeuralNetwork"
_NETWORKS = {
    "snn": ModelSpec(
        "A shallow neural network, with one hidden layer of 10 units.",
        _NETWORK_CLASS,
        {"hidden": (10,)},
    ),
    "randwb": ModelSpec(
        "A deep neural network, with three hidden layers of 9 units, that starts from random "
        "weights and biases.",
        _NETWORK_CLASS,
    ),
    "sae": ModelSpec(
        "The deep neural network, started from stacked autoencoders: each layer first learns to "
        "copy its own input.",
        _NETWORK_CLASS,
        {"start": "autoencoders"},
    ),
    "glwpt": ModelSpec(
        "The deep neural network with greedy layer-wise pre-training: it starts as sae does, then "
        "trains one layer at a time, then trains as a whole.",
        _NETWORK_CLASS,
        {"start": "layer-wise"},
    ),
}
_BASELINES = {
    "linear": ModelSpec("A straight-line fit to the six settings.", "baselines.Linear"),
    "svr": ModelSpec(
        "Support vector regression, a smooth fit that ignores small errors.",
        "baselines.SupportVectors",
    ),
    "random-forest": ModelSpec(
        "The mean of 100 decision trees, each grown on a random sample of the tests.",
        "baselines.RandomForest",
    ),
    "gradient-boosting": ModelSpec(
        "The sum of 100 small decision trees, each of which corrects the ones before it.",
        "baselines.GradientBoosting",
    ),
    "gaussian-process": ModelSpec(
        "A smooth fit that follows the tests whose settings are nearest.",
        "baselines.GaussianProcess",
    ),
    "power-law": ModelSpec(
        "A constant times a power of the relative density, whatever the other settings are.",
        "scaling_laws.PowerLaw",
    ),
}

MODELS = _LAB_MODELS | _NETWORKS | _BASELINES
MODEL_NAMES = tuple(MODELS)
DEFAULT_MODEL = "lab-aware"
LAB_MODEL_NAMES = tuple(_LAB_MODELS)
NETWORK_NAMES = tuple(_NETWORKS)
BASELINE_NAMES: tuple[str, ...] = tuple(_BASELINES)
PAPER_MODELS = (*NETWORK_NAMES, *BASELINE_NAMES)


def load_model_class(name: str) -> type[Model]:
    """Import and return the class of the model `name`, whose attributes are its capabilities."""
    if name not in MODELS:
        raise InputError(
            f"There is no model {name!r}.", f"Choose one of {', '.join(MODELS)}.", "model"
        )
    module, class_name = MODELS[name].class_path.rsplit(".", 1)
    return getattr(import_module(f"gyropt.models.{module}"), class_name)


def make_model(name: str, *, seed: int = 0, ensemble: int = 1) -> Model:
    """Return an unfitted model.

    Parameters
    ----------
    name : str
        One of `MODEL_NAMES`.
    seed : int
        Seed of the model's random numbers.
    ensemble : int
        The number of networks to train, each from its own seed. Two or more give intervals.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If `name` is unknown, or `ensemble` is not 1 for a model that does not support it.
    """
    model_class = load_model_class(name)
    parameters = MODELS[name].parameters | {"seed": seed}
    if model_class.supports_ensemble:
        parameters["ensemble"] = ensemble
    elif ensemble != 1:
        raise InputError(
            f"An ensemble is for the neural networks ({', '.join(NETWORK_NAMES)}), not {name}.",
            "Leave it out, or choose one of those models.",
            ("ensemble", "model"),
        )
    return model_class(**parameters)
