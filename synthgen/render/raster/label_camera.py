"""The uniforms of glsl/lens.glsl, which both programs for the geometry buffers project with."""

from typing import Any

import numpy as np


def camera_constants(distorts: bool) -> list[str]:
    """Return the declarations of the push constants."""
    constants = ["MAT4 camera_from_cube", "VEC4 intrinsics"]
    return [*constants, "VEC4 distortion", "FLOAT k3"] if distorts else constants


def bind_camera(shader: Any, K: np.ndarray, distortion: np.ndarray | None) -> None:
    """Bind a shader, and give it a camera. `distortion` is None if it was compiled without a lens."""
    shader.bind()
    (fx, _, cx), (_, fy, cy), _ = K.tolist()
    shader.uniform_float("intrinsics", (fx, fy, cx, cy))
    if distortion is not None:
        shader.uniform_float("distortion", distortion[:4].tolist())
        shader.uniform_float("k3", float(distortion[4]))
