"""The uniforms of glsl/lens.glsl, which both programs for the geometry buffers project with."""

from typing import Any

import numpy as np


def camera_constants(distorts: bool) -> list[str]:
    """Return the declarations of the push constants."""
    constants = ["MAT4 camera_from_cube", "VEC4 intrinsics"]
    return [*constants, "VEC2 tangential", "VEC3 radial"] if distorts else constants


def bind_camera(shader: Any, K: np.ndarray, distortion: np.ndarray | None) -> None:
    """Bind a shader, and give it a camera. `distortion` is None if it was compiled without a lens."""
    shader.bind()
    (fx, _, cx), (_, fy, cy), _ = K.tolist()
    shader.uniform_float("intrinsics", (fx, fy, cx, cy))
    if distortion is not None:
        k1, k2, p1, p2, k3 = distortion.tolist()
        shader.uniform_float("tangential", (p1, p2))
        shader.uniform_float("radial", (k1, k2, k3))
