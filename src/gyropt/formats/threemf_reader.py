"""A 3MF reader that returns the triangles of each build item."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from gyropt.core import InputError

MAX_XML_MB = 500
MAX_TRIANGLES, MAX_MESHES = 5_000_000, 10_000  # every instance counts

_SCHEMA_PREFIX = "http://schemas.microsoft.com/3dmanufacturing/"
_PRODUCTION_EXTENSION = _SCHEMA_PREFIX + "production/2015/06"
# Materials and triangle sets label the surface, and do not change the solid.
_SUPPORTED_EXTENSIONS = {_PRODUCTION_EXTENSION} | {
    _SCHEMA_PREFIX + name for name in ("core/2015/02", "material/2015/02", "trianglesets/2021/07")
}
_UNITS_MM = {
    "micron": 1e-3,
    "millimeter": 1,
    "centimeter": 10,
    "meter": 1e3,
    "inch": 25.4,
    "foot": 304.8,
}
# Slicers store negative volumes and modifiers as ordinary meshes, with their roles in these files.
_PRUSA_CONFIG, _BAMBU_CONFIG = "Metadata/Slic3r_PE_model.config", "Metadata/model_settings.config"
_SOLID_ROLES = {"model", "ModelPart", "normal_part"}
_CUTTER_ROLES = {"NegativeVolume", "negative_part"}
_PLAIN_MESH_FIX = "Export the part as a plain mesh."
_PARSE_ERRORS = zipfile.BadZipFile, zlib.error, SyntaxError, LookupError, ValueError, RuntimeError


@dataclass(frozen=True)
class BuildItem:
    """The union of `solids` minus that of `cutters`.

    Each mesh is in mm, shaped (triangle, 3 corners, 3 axes).
    """

    solids: list[np.ndarray]
    cutters: list[np.ndarray]


def read_3mf(content: bytes, name: str, notes: list[str]) -> list[BuildItem]:
    """Return the printable build items of a 3MF.

    Parameters
    ----------
    content : bytes
    name : str
        The file's name, for messages.
    notes : list of str
        Receives a note on any objects that are skipped, such as supports and modifiers.

    Raises
    ------
    InputError
        If the file is invalid, exceeds a limit, needs an unsupported extension or has no model.
    """
    try:
        items, skipped = _PackageReader(content, name).read_items()
    except InputError:
        raise
    except _PARSE_ERRORS as error:
        raise InputError(
            f"Cannot read {name}.", "It may be cut short, or not really 3MF: export it again."
        ) from error
    if not items:
        raise InputError(f"{name} holds no model to build.", _PLAIN_MESH_FIX)
    if skipped:
        notes.append(f"Left out of {name}, as no part of the model: {', '.join(sorted(skipped))}.")
    return items


class _PackageReader:
    """One 3MF archive, with running totals that enforce the limits."""

    def __init__(self, content: bytes, name: str) -> None:
        self._name, self._archive = name, zipfile.ZipFile(io.BytesIO(content))
        size_mb = sum(member.file_size for member in self._archive.infolist()) / 1e6
        if size_mb > MAX_XML_MB:
            raise InputError(
                f"{name} unpacks to {size_mb:,.0f} MB, and the limit is {MAX_XML_MB} MB.",
                "Export a coarser mesh.",
            )
        self._load_xml = cache(self._parse_xml)
        self._mesh_count = self._triangle_count = 0

    def read_items(self) -> tuple[list[BuildItem], set[str]]:
        """Return the build items that have a solid, and descriptions of the skipped objects."""
        model_paths = [
            relationship.attrib["Target"]
            for relationship in self._load_xml("_rels/.rels").iterfind("{*}Relationship")
            if relationship.attrib["Type"].endswith("3dmodel")
        ]
        model, items, skipped = self._load_xml(model_paths[0]), [], set()
        unit_mm = _UNITS_MM[model.get("unit", "millimeter")]
        for element in model.iterfind("{*}build/{*}item"):
            if element.get("printable") == "0":
                skipped.add("an object marked as not printable")
                continue
            item = BuildItem([], [])
            for role, triangles in self._resolve_reference(element, model_paths[0], None):
                if role in _SOLID_ROLES:
                    item.solids.append(unit_mm * triangles)
                elif role in _CUTTER_ROLES:
                    item.cutters.append(unit_mm * triangles)
                else:
                    skipped.add(f"an object of type {role}")
            if item.solids:
                items.append(item)
        return items, skipped

    def _resolve_reference(
        self, reference: Element, path: str, parent_id: str | None
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the role and the transformed triangles of each mesh of an item or a component."""
        path = reference.get(f"{{{_PRODUCTION_EXTENSION}}}path", path)
        object_id = reference.attrib["objectid"]
        objects = self._load_xml(path).iterfind("{*}resources/{*}object")
        obj = {element.get("id"): element for element in objects}[object_id]
        transform = np.array(reference.get("transform", "1 0 0 0 1 0 0 0 1 0 0 0").split(), float)
        matrix, translation = np.split(transform.reshape(4, 3), [3])
        if obj.find("{*}mesh/{*}beamlattice") is not None:
            raise InputError(f"{self._name} holds beams, which cannot be read.", _PLAIN_MESH_FIX)
        if obj.find("{*}mesh") is not None:
            meshes = self._read_volumes(obj, parent_id)
        else:
            meshes = (
                mesh
                for component in obj.iterfind("{*}components/{*}component")
                for mesh in self._resolve_reference(component, path, object_id)
            )
        self._count_mesh(0)
        for role, triangles in meshes:
            # A reflection must not change the sign of a volume (Core Specification, 3.3).
            winding = -1 if np.linalg.det(matrix) < 0 else 1
            yield role, triangles[:, ::winding] @ matrix + translation

    def _read_volumes(
        self, obj: Element, parent_id: str | None
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the role and the triangles of each volume of a mesh object."""
        vertices = [[v.attrib[axis] for axis in "xyz"] for v in obj.iterfind("*/*/{*}vertex")]
        faces = [[t.attrib[f"v{n}"] for n in "123"] for t in obj.iterfind("*/*/{*}triangle")]
        self._count_mesh(len(faces))
        if not faces:
            return
        triangles = np.array(vertices, float)[np.array(faces, int)]
        if not np.isfinite(triangles).all():
            raise ValueError("a coordinate is not a number")
        role = obj.get("type", "model")
        for part in self._find_config_entries(_BAMBU_CONFIG, parent_id, "part"):
            if part.get("id") == obj.get("id"):
                role = part.get("subtype", role)
        volumes = self._find_config_entries(_PRUSA_CONFIG, obj.get("id"), "volume")
        for volume in volumes:
            metadata = {entry.get("key"): entry.get("value") for entry in volume}
            legacy_role = "ParameterModifier" if metadata.get("modifier") == "1" else role
            rows = slice(int(volume.attrib["firstid"]), int(volume.attrib["lastid"]) + 1)
            yield metadata.get("volume_type") or legacy_role, triangles[rows]
        if not volumes:
            yield role, triangles

    def _find_config_entries(self, path: str, object_id: str | None, tag: str) -> list[Element]:
        """Return an object's `tag` elements in a slicer's configuration, if the file has one."""
        if path not in self._archive.namelist():
            return []
        return [
            entry
            for element in self._load_xml(path)
            if element.tag == "object" and element.get("id") == object_id
            for entry in element.iterfind(tag)
        ]

    def _count_mesh(self, triangle_count: int) -> None:
        self._mesh_count += 1
        self._triangle_count += triangle_count
        if self._triangle_count > MAX_TRIANGLES or self._mesh_count > MAX_MESHES:
            raise InputError(
                f"{self._name} holds over {MAX_TRIANGLES:,} triangles or {MAX_MESHES:,} objects.",
                "Export one part, as a coarser mesh.",
            )

    def _parse_xml(self, path: str) -> Element:
        """Return a part's root element.

        The specification requires a reader to stop at an unknown required extension.
        """
        parser = ElementTree.iterparse(self._archive.open(unquote(path).lstrip("/")), ["start-ns"])
        namespaces = dict(namespace for _, namespace in parser)
        root = parser.root  # type: ignore[attr-defined]
        for prefix in root.get("requiredextensions", "").split():
            if (extension := namespaces.get(prefix, prefix)) not in _SUPPORTED_EXTENSIONS:
                raise InputError(
                    f"{self._name} requires the 3MF extension "
                    f"{extension.removeprefix(_SCHEMA_PREFIX)}, which is not supported.",
                    _PLAIN_MESH_FIX,
                )
        return root
