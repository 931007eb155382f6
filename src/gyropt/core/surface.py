"""Triply periodic surfaces, each the zero level set of a function g(X, Y, Z), with X = 2πx/L.

The arguments broadcast, so a grid costs trigonometric calls only along its three axes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import cos, sin

from gyropt.core.errors import InputError
from gyropt.core.text import normalize_name

LevelSetFunction = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Surface:
    """A triply periodic surface.

    Parameters
    ----------
    name : str
    field : callable
        The level-set function g(X, Y, Z) of three arrays that broadcast, with period 2π in each.
    pinch_level : float
        Beyond g = ±`pinch_level`, the labyrinth on that side splits into disconnected regions.
    """

    name: str
    field: LevelSetFunction
    pinch_level: float

    def __str__(self) -> str:
        return self.name


def evaluate_gyroid(X: np.ndarray, Y: np.ndarray, Z: np.ndarray) -> np.ndarray:
    return sin(X) * cos(Y) + sin(Y) * cos(Z) + sin(Z) * cos(X)


def evaluate_diamond(X: np.ndarray, Y: np.ndarray, Z: np.ndarray) -> np.ndarray:
    return cos(X - Y) * sin(Z) + sin(X + Y) * cos(Z)


def evaluate_primitive(X: np.ndarray, Y: np.ndarray, Z: np.ndarray) -> np.ndarray:
    return cos(X) + cos(Y) + cos(Z)


def evaluate_iwp(X: np.ndarray, Y: np.ndarray, Z: np.ndarray) -> np.ndarray:
    products = cos(X) * cos(Y) + cos(Y) * cos(Z) + cos(Z) * cos(X)
    return 2 * products - (cos(2 * X) + cos(2 * Y) + cos(2 * Z))


GYROID = Surface("gyroid", evaluate_gyroid, pinch_level=2**0.5)
SURFACES = {
    surface.name: surface
    for surface in (
        GYROID,
        Surface("diamond", evaluate_diamond, pinch_level=1),
        Surface("primitive", evaluate_primitive, pinch_level=1),
        Surface("iwp", evaluate_iwp, pinch_level=3),
    )
}


def resolve_surface(surface: Surface | str) -> Surface:
    """Return the surface of this name, ignoring case and punctuation."""
    if isinstance(surface, Surface):
        return surface
    if normalize_name(surface) not in SURFACES:
        raise InputError(
            f"The surface must be one of {', '.join(SURFACES)}, not {surface!r}.", field="surface"
        )
    return SURFACES[normalize_name(surface)]
