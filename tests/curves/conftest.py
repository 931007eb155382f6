import numpy as np
import pytest

from gyropt import curve


@pytest.fixture
def coupon():
    """Columns of a test on 225 mm² by 15 mm: 4000 MPa, yield at 120 MPa, a peak of 300 MPa."""
    strain = np.linspace(0, 0.6, 301)
    stress = np.interp(strain, [0.004, 0.034, 0.5, 0.6], [0, 120, 120, 300])
    mm, n = 15 * strain, 225 * stress
    return {
        "s": 100 * mm,
        "mm": mm,
        "um": 1000 * mm,
        "inch": mm / 25.4,
        "crosshead": mm + n / 60_000,  # with a rig as stiff as the specimen
        "n": n,
        "kn": n / 1000,
        "lbf": n / 4.448222,
        "e": strain,
        "pct": 100 * strain,
        "mpa": stress,
        "ramp": 50_000 * strain,
        "noise": np.random.default_rng(0).normal(0, 1e-4, 301),
    }


@pytest.fixture
def write_export(coupon, tmp_path):
    """Write `header`, then the `template`, such as `"{mm},{kn}"`, for each sample of the coupon."""

    def write_file(
        header, template, name="S01.csv", *, decimal=".", encoding="utf-8", rows=slice(None)
    ):
        columns = {
            key: [f"{value:.7f}".replace(".", decimal) for value in values[rows].tolist()]
            for key, values in coupon.items()
            if f"{{{key}}}" in template
        }
        lines = [header] * bool(header)
        for cells in zip(*columns.values(), strict=True):
            lines.append(template.format_map(dict(zip(columns, cells, strict=True))))
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(("\r\n".join(lines) + "\r\n").encode(encoding))
        return path

    return write_file


@pytest.fixture(scope="session")
def read_lines(tmp_path_factory):
    """Return the specimens of an export, `t.csv`, that has these lines."""
    path = tmp_path_factory.mktemp("export") / "t.csv"

    def read_specimens(lines, **options):
        path.write_text("\n".join(lines), encoding="utf-8")
        return curve(path, **options).specimens

    return read_specimens


@pytest.fixture
def read_columns(read_lines):
    """Return the specimens of an export that has this header and these columns."""

    def read_specimens(header, *columns, **options):
        rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
        return read_lines([header, *rows], **options)

    return read_specimens
