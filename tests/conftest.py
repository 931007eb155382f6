import gc
import hashlib
import io
import json
import os
import pickle
import runpy
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from gyropt import Shape
from gyropt.cli import run
from gyropt.core import files
from gyropt.geometry.polyhedron import build_manifold
from gyropt.models.lab_aware import model as lab_aware

# Test workers already use every core, and idle BLAS threads busy-wait. Subprocesses inherit this.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
threadpool_limits(1)

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# The garbage collector would repeatedly traverse the objects of every imported library.
gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


def pytest_unconfigure():
    gc.unfreeze()  # or nanobind reports the frozen objects of manifold3d as leaks


FIT_TEST_DIRECTORIES = [Path(__file__).with_name(name) for name in ("models", "evaluation", "core")]


@pytest.fixture(scope="session")
def get_cached_posterior():
    """`Posterior`, memoised on the contents of its arguments."""
    fit_posterior, posteriors = lab_aware.Posterior, {}

    def get_posterior(*arguments):
        key = hashlib.sha256(pickle.dumps(arguments)).digest()
        if key not in posteriors:
            posteriors[key] = fit_posterior(*arguments)
        return posteriors[key]

    return get_posterior


@pytest.fixture(autouse=True)
def cache_fits(request, monkeypatch, get_cached_posterior):
    """Fit the default model once for each table, except in the tests of fitting itself."""
    if not any(map(request.path.is_relative_to, FIT_TEST_DIRECTORIES)):
        monkeypatch.setattr(lab_aware, "Posterior", get_cached_posterior)


@pytest.fixture(autouse=True)
def clear_process_inputs():
    """Unmark a test's input files, or every later write would compare its path with them."""
    yield
    files._PROCESS_INPUTS.clear()


@dataclass
class CommandResult:
    """Exit code, stdout and stderr of one command."""

    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def gyropt(capsys):
    """Run a command in this process: `gyropt("data", path, "--json").json`."""

    def run_command(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            run([str(argument) for argument in arguments])
        return CommandResult(exit_info.value.code, *capsys.readouterr())

    return run_command


@pytest.fixture(scope="session")
def read_cli():
    """Read a Common Layer Interface file with the tests' own reader."""
    return runpy.run_path(str(Path(__file__).with_name("slice_reader.py")))["read_slice_file"]


@pytest.fixture(scope="session")
def implant_parts():
    """The module `implant_parts`: `implant_parts.generate_part(seed, tmp_path)`."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("implant_parts.py"))))


@pytest.fixture(scope="session")
def read_valid_mesh():
    """Read an STL or a 3MF with trimesh, assert that it is one closed body, and return it."""
    import trimesh

    def read_mesh(content, file_format="stl"):
        mesh = trimesh.load_mesh(io.BytesIO(content), file_type=file_format, process=False)
        corners = mesh.triangles.astype(np.float32).reshape(-1, 3) + 0  # adding 0 turns −0 into 0
        _, first, faces = np.unique(corners.view("V12"), return_index=True, return_inverse=True)
        welded = trimesh.Trimesh(corners[first], faces.reshape(-1, 3), process=False)
        assert welded.is_watertight and welded.is_winding_consistent
        assert welded.volume > 0
        assert welded.body_count == 1
        assert welded.nondegenerate_faces().all()
        if file_format == "3mf":
            assert len(mesh.vertices) == len(welded.vertices)
        return welded

    return read_mesh


@pytest.fixture(scope="session")
def cage():
    """The shape of a spinal cage: a core and a frame."""
    directory = Path(__file__).with_name("geometry") / "parts"
    return Shape(fill=directory / "cage_core.stl", frame=directory / "cage_frame.stl")


@pytest.fixture
def save_stl(tmp_path):
    """Save a Manifold as a new STL file, and return the path."""
    import trimesh

    def save_solid(solid):
        mesh, path = solid.to_mesh(), tmp_path / f"{len(list(tmp_path.iterdir()))}.stl"
        trimesh.Trimesh(mesh.vert_properties, mesh.tri_verts, process=False).export(path)
        return path

    return save_solid


@pytest.fixture(scope="session")
def to_manifold():
    """Convert a trimesh mesh to a Manifold, for boolean operations."""
    return lambda mesh: build_manifold(mesh.vertices, mesh.faces)
