"""A rigid object as the weights carry it: a simplified mesh with colours, its size and its symmetries.

The fields' names are keys in stored weights, and must stay as they are.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from synthgen.bodies.mesh import Mesh, area_vectors
from synthgen.bodies.symmetry import Symmetries, rotations_around
from synthgen.geometry.camera import rays
from synthgen.geometry.transforms import invert, rotate, unit
from synthgen.methods.rigid.stored_mesh import StoredMesh

_CONTINUOUS_STEPS = 120  # Turns about a continuous axis. Half a step moves a point by 1.3% of the diameter at most.
_SPHERE_STEPS = 12  # About each of a ball's axes, whose turns multiply.


class RigidObject(BaseModel):
    """Lengths are metres, in the frame of the object's own file."""

    model_config = ConfigDict(frozen=True)

    name: str  # of its class
    obj_id: int  # its number in BOP's files
    diameter: FiniteFloat = Field(gt=0)
    symmetry_entries: dict[str, Any]  # as `Symmetries.entries` gives them
    has_colors: bool  # whether the mesh's colours are those that the object was rendered in, and so has in reality
    stored_mesh: StoredMesh

    @model_validator(mode="after")
    def _check_symmetries(self) -> Self:
        try:
            Symmetries.from_entries(self.symmetry_entries)
        except (KeyError, TypeError) as error:
            raise ValueError(f"The symmetries of {self.name} are not in BOP's form.") from error
        return self

    @cached_property
    def mesh(self) -> Mesh:
        return self.stored_mesh.to_mesh()

    @cached_property
    def centre(self) -> np.ndarray:
        """(3,): the centre of the bounding box, or the point nearest to it that the symmetries leave in place."""
        box_centre = np.append(self.mesh.bounds.mean(axis=0), 1)
        return (self.symmetries @ box_centre).mean(axis=0)[:3]

    @cached_property
    def face_normals(self) -> np.ndarray:
        return unit(area_vectors(self.mesh.triangles))

    @cached_property
    def symmetries(self) -> np.ndarray:
        """(s, 4, 4) transforms of the object onto itself, of which the first is the identity."""
        symmetries = Symmetries.from_entries(self.symmetry_entries)
        return symmetries.transforms(_SPHERE_STEPS if self.is_ball else _CONTINUOUS_STEPS)

    @cached_property
    def is_ball(self) -> bool:
        """Whether every rotation about the centre is a symmetry. `symmetries` then has only a rough sample of them."""
        return len(Symmetries.from_entries(self.symmetry_entries).axes) > 1

    def nearest_symmetries(self, pose: np.ndarray, rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n, 4, 4) symmetries after which a pose is nearest to each of (n, 3, 3) rotations.

        The second result holds the (n,) angles that remain.
        """
        wanted = pose[:3, :3].T @ rotations
        if self.is_ball:
            return rotations_around(wanted, self.centre), np.zeros(len(rotations))
        traces = wanted.reshape(-1, 9) @ self.symmetries[:, :3, :3].reshape(-1, 9).T
        cosines = (traces.max(axis=1) - 1) / 2
        return self.symmetries[traces.argmax(axis=1)], np.arccos(cosines.clip(-1, 1))

    def cast(self, camera_from_object: np.ndarray, K: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n,) depth at which each of (n, 2) pixels shows the object, and the (n,) face: or inf and -1."""
        object_from_camera = invert(camera_from_object)
        directions = rotate(object_from_camera, rays(pixels, K))
        origins = np.broadcast_to(object_from_camera[:3, 3], directions.shape)
        return self.mesh.cast(origins, directions)
