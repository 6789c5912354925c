"""The meshes of a compiled MuJoCo model's geoms, with their colours and textures."""

from dataclasses import replace
from typing import Any

import mujoco
import numpy as np
from PIL import Image

from synthgen.bodies import visuals
from synthgen.bodies.mesh import Mesh
from synthgen.bodies.mesh_pictures import texture_array
from synthgen.bodies.mjcf_compiler import geom_rgba
from synthgen.errors import InputError
from synthgen.geometry.transforms import rigid_transform

_GeomType = mujoco.mjtGeom
_MESH_TYPES = (_GeomType.mjGEOM_MESH, _GeomType.mjGEOM_SDF)
_COLOR_ROLES = (mujoco.mjtTextureRole.mjTEXROLE_RGB, mujoco.mjtTextureRole.mjTEXROLE_RGBA)


def pose_matrix(position: np.ndarray, quaternion: np.ndarray) -> np.ndarray:
    """Return the 4x4 transform of a position and a unit quaternion in MuJoCo's order, w x y z."""
    rotation = np.zeros(9)
    mujoco.mju_quat2Mat(rotation, quaternion)
    return rigid_transform(rotation.reshape(3, 3), position)


def geom_mesh(model: Any, geom: int) -> Mesh:
    """Return a geom's mesh, in its body's frame."""
    material = model.geom_matid[geom]
    texture = -1
    rgba = list(model.geom_rgba[geom])
    if material >= 0:
        texture = max(model.mat_texid[material, int(role)] for role in _COLOR_ROLES)
        rgba = geom_rgba(rgba, model.mat_rgba[material])

    mesh = _geom_surface(model, geom)
    mesh.colors[:] = visuals.color_bytes(rgba)
    if texture >= 0:
        mesh = _add_texture(model, geom, texture, mesh)
    return mesh.moved(pose_matrix(model.geom_pos[geom], model.geom_quat[geom]))


def _describe(model: Any, geom: int) -> str:
    return f"a geom of body '{model.body(model.geom_bodyid[geom]).name}'"


def _geom_surface(model: Any, geom: int) -> Mesh:
    kind = _GeomType(model.geom_type[geom])
    size = model.geom_size[geom]  # Radii and half lengths.
    if kind in _MESH_TYPES:
        visuals.check_in_metres(2 * size.max(), _describe(model, geom))
        return _asset_mesh(model, model.geom_dataid[geom])
    if kind == _GeomType.mjGEOM_BOX:
        return visuals.box(2 * size)
    if kind == _GeomType.mjGEOM_SPHERE:
        return visuals.sphere(size[0])
    if kind == _GeomType.mjGEOM_ELLIPSOID:
        return visuals.ellipsoid(size)
    if kind == _GeomType.mjGEOM_CYLINDER:
        return visuals.cylinder(size[0], 2 * size[1])
    if kind == _GeomType.mjGEOM_CAPSULE:
        return visuals.capsule(size[0], 2 * size[1])
    raise InputError(f"{_describe(model, geom)} is of type {kind.name}, which cannot be drawn.")


def _asset_mesh(model: Any, asset: int) -> Mesh:
    """Return a mesh asset with its uv. The compiler has scaled and centred it, and moved its geoms to make up."""
    vertices = model.mesh_vert[model.mesh_vertadr[asset] :][: model.mesh_vertnum[asset]]
    faces = slice(model.mesh_faceadr[asset], model.mesh_faceadr[asset] + model.mesh_facenum[asset])
    mesh = Mesh.plain(vertices, model.mesh_face[faces])
    if model.mesh_texcoordadr[asset] < 0:
        return mesh
    mesh = visuals.split_corners(mesh)
    u, v_down = model.mesh_texcoord[model.mesh_texcoordadr[asset] + model.mesh_facetexcoord[faces].ravel()].T
    return replace(mesh, uv=np.column_stack([u, 1 - v_down]).astype(float))


def _add_texture(model: Any, geom: int, texture: int, mesh: Mesh) -> Mesh:
    """Return the mesh with a texture. Without uv of its own, it gets those of MuJoCo's projections."""
    shape = (model.tex_height[texture], model.tex_width[texture], model.tex_nchannel[texture])
    pixels = model.tex_data[model.tex_adr[texture] :][: np.prod(shape)].reshape(shape)
    image = texture_array(Image.fromarray(pixels[..., :3] if shape[2] >= 3 else pixels[..., 0]))
    if model.tex_type[texture] != int(mujoco.mjtTexture.mjTEXTURE_2D):
        return replace(visuals.box_mapped(mesh, stacked=shape[0] > shape[1]), image=image)
    if mesh.uv.any():
        return replace(mesh, image=image)

    material = model.geom_matid[geom]
    if _GeomType(model.geom_type[geom]) not in _MESH_TYPES:
        mesh = visuals.box_mapped(mesh)
        repeats = model.mat_texrepeat[material] * (model.geom_size[geom, 0] if model.mat_texuniform[material] else 1)
        return replace(mesh, uv=mesh.uv * repeats, image=image)

    # A flat texture is projected along z. It repeats so many times over the mesh, or if uniform over two metres.
    half_size = 1.0 if model.mat_texuniform[material] else np.ptp(mesh.bounds, axis=0)[:2] / 2
    uv = mesh.vertices[:, :2] * model.mat_texrepeat[material] / np.maximum(2 * half_size, visuals.MIN_EXTENT) + 0.5
    return replace(mesh, uv=uv, image=image)
