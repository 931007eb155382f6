"""Resolution of the area and the length that convert force and travel to stress and strain."""

import math
from dataclasses import dataclass, field

from gyropt.core import AREA, HEIGHT, InputError, SizeSource, get_unit_factor
from gyropt.curves.channels import Sensor
from gyropt.curves.exports import SpecimenLog
from gyropt.curves.preamble import Dimensions
from gyropt.curves.results import GAUGE_LENGTH, SIZE_LABELS, Size

_ROUNDING_TOLERANCE = 0.005  # between two statements of one size
_PRINTING_TOLERANCE = 0.05  # between a printed coupon and its drawing


@dataclass
class SizeResolver:
    """Resolves each size, and collects it with its source in `sizes`.

    The precedence is: `given`, a measured size in `planned`, the export, the plan's drawing, an
    assumption. `notes` names the values that were overridden, and `warnings` large disagreements.
    """

    log: SpecimenLog
    travel: Sensor
    given: Dimensions
    planned: dict[str, Size]
    sizes: dict[str, Size] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def resolve_area_mm2(self, *, is_required: bool) -> float | None:
        """Return the coupon's whole cross-section, pores included."""
        load = self.log.load
        if (other := load.conflicting_stress) and not self.given.area_mm2:
            raise InputError(
                f"Two stresses disagree: {load.normalized} is the force over "
                f"{load.infer_dimension():.4g} mm², and {other} is the force over "
                f"{load.infer_dimension(other):.4g} mm².",
                "Choose one by name or number, or give the area.",
                ["load_column", AREA],
            )
        if self.given.area_mm2 and load.is_used_as_logged and not is_required:
            self.notes.append("The area given does not change the stress that the file gives.")
        area = self._resolve_size(AREA, load, is_required=is_required)
        if not area and (is_required or not load.normalized):
            sources = self.given, self.log.dimensions, self.log.assumed_dimensions
            has_length = HEIGHT in self.planned or any(
                source.height_mm or source.gauge_length_mm for source in sources
            )
            raise self._build_missing_error(
                [AREA] if has_length or self.travel.normalized else [AREA, HEIGHT]
            )
        return area

    def resolve_height_mm(self, *, is_required: bool) -> float | None:
        """Return the length that a crosshead's travel is divided by."""
        if self.given.gauge_length_mm:
            raise InputError(
                f"A gauge length is for an extensometer, and {self.travel} is not named as one.",
                "Give the length that it spans as the height, or give the strain method.",
                [GAUGE_LENGTH, HEIGHT, "strain_method"],
            )
        if self.given.height_mm and self.travel.is_used_as_logged and not is_required:
            self.notes.append("The height given does not change the strain that the file gives.")
        # Machines call the height a gauge length, but beside an extensometer it may be its span.
        gauge_mm, has_extensometer = self.log.dimensions.gauge_length_mm, len(self.log.travels) > 1
        height = self._resolve_size(
            HEIGHT,
            self.travel,
            is_required=is_required,
            stated=None if has_extensometer else gauge_mm,
            assumed=gauge_mm,
        )
        if not height and (is_required or not self.travel.normalized):
            raise self._build_missing_error([HEIGHT])
        return height

    def resolve_gauge_length_mm(self) -> float | None:
        """Return the length that an extensometer spans. The height is used as an assumption."""
        height = self._resolve_size(HEIGHT, Sensor(None, None), is_required=False)
        assumed = height if self.travel.measured else None
        gauge = self._resolve_size(GAUGE_LENGTH, self.travel, is_required=False, assumed=assumed)
        if not gauge and not self.travel.normalized:
            raise self._build_missing_error([GAUGE_LENGTH])
        if self.given.gauge_length_mm and self.travel.is_used_as_logged:
            self.notes.append("The gauge length given does not change the extensometer's strain.")
        elif self.given.height_mm and (not gauge or self.sizes[GAUGE_LENGTH].is_measured):
            self.notes.append("The height given does not change the extensometer's strain.")
        return gauge

    def _resolve_size(
        self,
        name: str,
        sensor: Sensor,
        *,
        is_required: bool,
        stated: float | None = None,
        assumed: float | None = None,
    ) -> float | None:
        """Return the size that divides `sensor`. `stated` and `assumed` are further candidates."""
        label, unit = SIZE_LABELS[name]
        given, planned = getattr(self.given, name), self.planned.get(name)
        stated = getattr(self.log.dimensions, name) or stated
        if planned and planned.is_measured and not given:
            given = planned.value
        # The size behind the export's stress or strain overrides the preamble's, which is used only
        # for its extra digits.
        implied = sensor.infer_dimension()
        if implied and not _is_close(implied, stated, _ROUNDING_TOLERANCE):
            if stated and not given:
                is_minor = _is_close(implied, stated, _PRINTING_TOLERANCE)
                (self.notes if is_minor else self.warnings).append(
                    f"The file states {stated:g} {unit} as the {label}, but {sensor.normalized} is "
                    f"computed over {implied:.4g} {unit}, which is used."
                )
            stated = implied
        if given:
            value, source = given, SizeSource.MEASURED
            is_replaced = stated and not _is_close(given, stated, _ROUNDING_TOLERANCE)
            if is_replaced and not sensor.is_used_as_logged:
                self.notes.append(f"The {label} given, {given:g}, replaces the file's {stated:g}.")
        elif stated:
            value, source = stated, SizeSource.FILE
            if planned and not _is_close(stated, planned.value, _PRINTING_TOLERANCE):
                self.notes.append(
                    f"The file's {label}, {stated:g} {unit}, is used, "
                    f"not the plan's {planned.value:g}."
                )
        elif planned:
            value, source = planned.value, planned.source
        else:
            value, source = self._resolve_unitless_size(name) or assumed, SizeSource.ASSUMED
        if value:
            is_used = is_required or bool(sensor.measured and not sensor.is_used_as_logged)
            self.sizes[name] = Size(value, source, is_used)
        return value

    def _resolve_unitless_size(self, name: str) -> float | None:
        """Return a size without a unit as millimetres, if the machine logs its travel in them."""
        size, travel = getattr(self.log.assumed_dimensions, name), self.travel.measured
        if not (size and travel and get_unit_factor(travel.header.unit, "mm") == 1):
            return None
        label, unit = SIZE_LABELS[name]
        self.notes.append(
            f"The file's sizes have no unit. In millimetres, the {label} is {size:.4g} {unit}."
        )
        return size

    def _build_missing_error(self, names: list[str]) -> InputError:
        labels = " or ".join(SIZE_LABELS[name][0] for name in names)
        return InputError(
            f"The file gives the specimen's {labels} with no unit."
            if getattr(self.log.assumed_dimensions, names[0])
            else f"The file does not give the specimen's {labels}.",
            f"Give {' and '.join('the {} in {}'.format(*SIZE_LABELS[name]) for name in names)}.",
            names,
        )


def _is_close(a: float, b: float | None, tolerance: float) -> bool:
    return b is not None and math.isclose(a, b, rel_tol=tolerance)
