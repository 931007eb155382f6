"""A median with the ends of its central 90 % interval."""

from collections.abc import Callable
from typing import Any, NamedTuple

INTERVAL_COVERAGE = 0.9
"""The probability that an `Interval` contains a new observation."""

INTERVAL_SUFFIXES = ("", "_low", "_high")
"""Suffixes of the columns for the median and the two ends, in the order of tables and JSON."""

_LOW_PROBABILITY = (1 - INTERVAL_COVERAGE) / 2
_HIGH_PROBABILITY = (1 + INTERVAL_COVERAGE) / 2


class Interval[T](NamedTuple):
    """The 5th percentile, the median and the 95th percentile of a quantity.

    The three fields are scalars, or arrays of one shape. `low` and `high` are NaN if the
    uncertainty is unknown.
    """

    low: T
    median: T
    high: T

    @staticmethod
    def from_quantiles[U](median: U, compute_quantile: Callable[[float], U]) -> Interval[U]:
        """Return the interval about `median` of the distribution with this quantile function."""
        return Interval(
            compute_quantile(_LOW_PROBABILITY), median, compute_quantile(_HIGH_PROBABILITY)
        )

    @staticmethod
    def from_columns(table: Any, name: str) -> Interval[Any]:
        """Return the interval that `to_columns` wrote to a DataFrame, a row or a dict."""
        median, low, high = (table[name + suffix] for suffix in INTERVAL_SUFFIXES)
        return Interval(low, median, high)

    def to_columns(self, name: str) -> dict[str, T]:
        """Return the median as `name`, and the ends as `name_low` and `name_high`."""
        names = (name + suffix for suffix in INTERVAL_SUFFIXES)
        return dict(zip(names, (self.median, self.low, self.high), strict=True))

    def map[U](self, function: Callable[[T], U]) -> Interval[U]:
        """Return `function` of each field. It must be non-decreasing, as a change of unit is."""
        return Interval(*map(function, self))

    def contains(self: Interval[Any], values: Any) -> Any:
        """Return whether `values` lie between the ends, elementwise. NaN gives False."""
        return (self.low <= values) & (values <= self.high)
