"""Draws the mask and the depth of meshes whose faces are about as small as a pixel, such as scans.

llvmpipe sets up each face on its own, in scalar code, even one that covers no pixel. Its vertex shader works on eight
vertices at once. So each face is given to that shader as one vertex, and is rasterized there in a third of the time.

Each pixel keeps the greatest of these 32-bit keys: NEAR over the depth, as a float without its highest and its lowest
bits, followed by the part's slot. That leaves the depth accurate to one part in a million.
"""

from typing import Any

import gpu
import numpy as np

from synthgen.geometry.camera import NEAR
from synthgen.render.hits import Hits
from synthgen.render.raster.label_camera import bind_camera, camera_constants
from synthgen.render.raster.label_meshes import LabelMesh
from synthgen.render.raster.label_plan import LabelPlan
from synthgen.render.raster.shaders import compile_program
from synthgen.sampling.scene import Cameras

MAX_PARTS = 255  # In one view. It is also the mask of the key's bits that hold the slot.
_DROPPED_BITS = 4  # The sign and the top of the exponent, which all floats from 2^-31 to 1 share.
_DROPPED_PREFIX = 0x30000000
_ROUNDING = (MAX_PARTS + 1) // 2  # The middle of the step that the slot's bits cut off.
_MIN_FACES = 1500  # Fewer do not pay for reading the keys back.
_MAX_RMS_EDGE_PX = 7  # Beyond this, scanning the faces' boxes takes longer than llvmpipe does.
_MAX_EDGE_PX = 60  # Even where a lens doubles it, products of two such lengths in subpixels fit 31 bits.


def has_small_faces(mesh: LabelMesh, pixels_per_unit: float) -> bool:
    """Return whether a mesh suits this painter, if one of its units spans at most this many pixels."""
    if mesh.face_count < _MIN_FACES:
        return False
    rms_edge, max_edge = mesh.edge_lengths
    return rms_edge * pixels_per_unit < _MAX_RMS_EDGE_PX and max_edge * pixels_per_unit < _MAX_EDGE_PX


class SmallFacePainter:
    """Must be made and used where there is a GPU context. `size` is the image's width and height."""

    def __init__(self, size: tuple[int, int], distorts: bool) -> None:
        self._distorts = distorts
        self._keys = gpu.types.GPUTexture(size, format="R32UI")
        self._shader = _compile_small_faces(size, distorts)

    def clear(self) -> None:
        """Prepare for `paint`. Read any pixels back in between, or llvmpipe may put the clearing off too long."""
        self._keys.clear(format="UINT", value=(0,))

    def paint(self, plan: LabelPlan, row: int, camera: Cameras, meshes: dict[int, LabelMesh], hits: Hits) -> None:
        """Write these parts into the contiguous `hits` where they are nearest. A target must be bound."""
        shader = self._shader
        bind_camera(shader, camera.K, camera.distortion if self._distorts else None)
        shader.image("nearest", self._keys)
        for slot, (part, mesh) in enumerate(meshes.items()):
            shader.uniform_float("camera_from_cube", plan.camera_from_cube[row, part].tolist())
            shader.uniform_int("slot", slot)
            mesh.faces_as_vertices.draw(shader)

        all_keys = np.asarray(self._keys.read()).ravel(order="K")
        pixels = np.flatnonzero(all_keys != 0)
        keys = all_keys[pixels]
        bits = (keys & ~np.uint32(MAX_PARTS) | np.uint32(_ROUNDING)) >> np.uint32(_DROPPED_BITS)
        inverse_depths = (bits | np.uint32(_DROPPED_PREFIX)).view(np.float32) * np.float32(1 / NEAR)
        is_nearer = inverse_depths > hits.inverse_depth.ravel()[pixels]
        pixels = pixels[is_nearer]
        hits.inverse_depth.ravel()[pixels] = inverse_depths[is_nearer]
        ids = plan.parts.ids[row, list(meshes)].astype(hits.ids.dtype)
        hits.ids.ravel()[pixels] = ids.take(keys[is_nearer] & np.uint32(MAX_PARTS))


def _compile_small_faces(size: tuple[int, int], distorts: bool) -> Any:
    width, height = size
    defines = {"WIDTH": width, "HEIGHT": height, "NEAR": NEAR, "DROPPED_BITS": _DROPPED_BITS, "MAX_PARTS": MAX_PARTS}
    return compile_program(
        "small_faces",
        attributes=["VEC3 second", "VEC3 third"],
        outputs=[],
        images=["R32UI nearest"],
        constants=[*camera_constants(distorts), "INT slot"],
        defines=defines | {"DISTORTS": distorts},
        vertex_includes=["lens"],
    )
