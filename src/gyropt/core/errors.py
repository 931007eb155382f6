"""The errors that are shown to users."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


class InputError(ValueError):
    """An invalid or infeasible request.

    Parameters
    ----------
    problem : str
        What is wrong, in whole sentences. It never names a flag or a form field: each front end
        presents `fields` in its own way.
    fix : str, optional
        How to correct it.
    field : str or sequence of str, optional
        The Python names of the arguments or columns to change, such as `pore_size_mm`.

    Attributes
    ----------
    problem, fix : str
    fields : tuple of str
    """

    def __init__(self, problem: str, fix: str = "", field: str | Sequence[str] = ()) -> None:
        self.problem, self.fix = problem, fix
        self.fields = (field,) if isinstance(field, str) else tuple(field)
        super().__init__(problem, fix, self.fields)  # so that it can be pickled

    @property
    def field(self) -> str | None:
        """The first of `fields`, or None."""
        return self.fields[0] if self.fields else None

    @property
    def message(self) -> str:
        return f"{self.problem} {self.fix}".strip()

    def __str__(self) -> str:
        return f"{', '.join(self.fields)}: {self.message}" if self.fields else self.message


class ConvergenceError(InputError):
    """An iteration did not reach its tolerance, so there is no result."""


@contextmanager
def prefix_errors(prefix: str) -> Iterator[None]:
    """Prepend `prefix`, such as a file's name, to any InputError that the block raises."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}: {error.problem}", error.fix, error.fields) from None


@dataclass(frozen=True)
class Remedy:
    """New values for some inputs, by field, that are verified to meet the target."""

    text: str
    changes: Mapping[str, Any]


class OutOfReach(InputError):
    """No settings meet the target.

    Attributes
    ----------
    remedies : tuple of Remedy
        Changes to the request, each of which is enough to make it feasible.
    """

    def __init__(
        self,
        problem: str,
        fix: str = "",
        field: Sequence[str] = (),
        remedies: Sequence[Remedy] = (),
    ) -> None:
        super().__init__(problem, fix, field)
        self.remedies = tuple(remedies)

    @property
    def message(self) -> str:
        return "\n".join([super().message, *(f"- {remedy.text}" for remedy in self.remedies)])
