"""Make a spinal cage as CAD would export it: a core to fill, and a solid frame that touches it.

`python examples/make_cage.py` writes cage_core.stl and cage_frame.stl beside this script. The
cage is made up, and is no medical device. Lengths are in mm.
"""

import math
from pathlib import Path

import trimesh
from manifold3d import CrossSection, Manifold

LENGTH, WIDTH, HEIGHT, CORNER_RADIUS = 26, 10, 10, 3
WEDGE_DEGREES = 6  # between the top and the bottom face
END_WALL, RIM = 2, 1.1
GRAFT_LENGTH, GRAFT_WIDTH = 12, 3.6


def build_prism(length, width, corner_radius):
    """Return a rounded rectangle about the z axis, taller than the cage."""
    outline = CrossSection.circle(corner_radius, 48)
    x, y = length / 2 - corner_radius, width / 2 - corner_radius
    corners = [outline.translate((i * x, j * y)) for i in (-1, 1) for j in (-1, 1)]
    return CrossSection.batch_hull(corners).extrude(2 * HEIGHT).translate((0, 0, -HEIGHT))


def trim_to_wedge(body, height):
    """Return `body` between two planes that are `height` apart at the cage's middle."""
    half_angle = math.radians(WEDGE_DEGREES / 2)
    for sign in (1, -1):
        normal = (math.sin(half_angle), 0, -sign * math.cos(half_angle))
        body = body.trim_by_plane(normal, -height / 2 * math.cos(half_angle))
    return body


def save_stl(body, name):
    mesh = body.to_mesh()
    trimesh.Trimesh(mesh.vert_properties, mesh.tri_verts).export(Path(__file__).with_name(name))


if __name__ == "__main__":
    envelope = trim_to_wedge(build_prism(LENGTH, WIDTH, CORNER_RADIUS), HEIGHT)
    envelope -= build_prism(GRAFT_LENGTH, GRAFT_WIDTH, GRAFT_WIDTH / 2)
    # The core shows through a window in the top and the bottom, and one in each side.
    inner_length = LENGTH - 2 * END_WALL
    top_window = build_prism(inner_length, WIDTH - 2 * RIM, CORNER_RADIUS - RIM)
    side_window = Manifold.cube((inner_length, 2 * WIDTH, 2 * HEIGHT), center=True)
    core, frame = envelope.split(top_window + trim_to_wedge(side_window, HEIGHT - 2 * RIM))
    save_stl(core, "cage_core.stl")
    save_stl(frame, "cage_frame.stl")
