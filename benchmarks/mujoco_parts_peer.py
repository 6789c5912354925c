"""MuJoCo's renderer on scenes of parts, with its segmentation and its depth. See peer.py and parts.py.

It takes the quickest way that MuJoCo offers: colour and depth from one draw, and ids from a second without shadows.
"""

import os

os.environ["MUJOCO_GL"] = "egl"

import mujoco
import numpy as np
import peer
import simplejpeg

from synthgen.dataset import png

HIDDEN_GROUP = 5  # MuJoCo shows the groups up to 2.
FLAGS = mujoco.mjtRndFlag

views = peer.read_views()
width, height = views["size"].tolist()
textures = views["textures"]

spec = mujoco.MjSpec()
spec.stat.extent = float(views["extent"])
spec.stat.center = [0, 0, 0]
spec.visual.global_.offwidth = width
spec.visual.global_.offheight = height
spec.visual.quality.shadowsize = 1024
spec.visual.quality.offsamples = 4
spec.visual.headlight.ambient = [0.4] * 3
spec.visual.headlight.diffuse = spec.visual.headlight.specular = [0] * 3
spec.visual.map.znear = 0.05
spec.visual.map.zfar = 60
for i in range(int(views["meshes"])):
    mesh = spec.add_mesh(name=f"m{i}", uservert=views[f"vertices{i}"].ravel(), userface=views[f"faces{i}"].ravel())
    mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
for i, pixels in enumerate(textures):
    texture = spec.add_texture(name=f"t{i}", type=mujoco.mjtTexture.mjTEXTURE_2D, width=512, height=512, nchannel=3)
    texture.data = pixels.tobytes()
    material = spec.add_material(name=f"t{i}", texuniform=True, texrepeat=[3, 3], specular=0.3)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = texture.name
for _ in range(views["mesh"].shape[1]):
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="m0", contype=0, conaffinity=0)
spec.worldbody.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, castshadow=True)
spec.worldbody.add_camera(name="camera")
model = spec.compile()
data = mujoco.MjData(model)

# The compiler moves each mesh to its principal axes.
shape_from_mesh = np.tile(np.eye(4), (model.nmesh, 1, 1))
for matrix, position, quaternion in zip(shape_from_mesh, model.mesh_pos, model.mesh_quat, strict=True):
    rotation = np.zeros(9)
    mujoco.mju_quat2Mat(rotation, quaternion)
    matrix[:3] = np.column_stack([rotation.reshape(3, 3), position])

gl_context = mujoco.GLContext(width, height)
gl_context.make_current()
context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
scene = mujoco.MjvScene(model, model.ngeom)
camera = mujoco.MjvCamera()
camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
camera.fixedcamid = 0
options = mujoco.MjvOption()
viewport = mujoco.MjrRect(0, 0, width, height)
pixels = np.empty((height, width, 3), np.uint8)
depth_buffer = np.empty((height, width), np.float32)


def place(i: int) -> None:
    """Fill the scene with view `i`. A geom's matrix carries its scale."""
    meshes = views["mesh"][i]
    world_from_mesh = views["world_from_shape"][i] @ shape_from_mesh[meshes]
    model.geom_dataid[:] = meshes.clip(0)
    model.geom_group[:] = np.where(meshes < 0, HIDDEN_GROUP, 0)
    model.geom_matid[:] = views["materials"][i] % len(textures)
    data.geom_xpos[:] = world_from_mesh[:, :3, 3]
    data.geom_xmat[:] = world_from_mesh[:, :3, :3].reshape(-1, 9)
    data.cam_xpos[0] = views["camera"][i, :3, 3]
    data.cam_xmat[0] = views["camera"][i, :3, :3].ravel()
    model.cam_fovy[0] = np.degrees(2 * np.arctan(height / 2 / views["focal"][i]))
    data.light_xdir[0] = -views["light"][i]
    data.light_xpos[0] = 3 * model.stat.extent * views["light"][i]
    mujoco.mjv_updateScene(model, data, options, None, camera, mujoco.mjtCatBit.mjCAT_ALL, scene)


def render(segment: bool) -> np.ndarray:
    """Return the (H, W, 3) colours, or with `segment` the ids. The colours also fill `depth_buffer`."""
    scene.flags[FLAGS.mjRND_SEGMENT] = scene.flags[FLAGS.mjRND_IDCOLOR] = segment
    scene.flags[FLAGS.mjRND_SHADOW] = not segment
    mujoco.mjr_render(viewport, scene, context)
    mujoco.mjr_readPixels(pixels, None if segment else depth_buffer, viewport, context)
    return np.ascontiguousarray(pixels[::-1])


def draw(i: int) -> dict[str, bytes]:
    """Return the files of view `i`."""
    place(i)
    image = render(segment=False)
    mask = np.ascontiguousarray(render(segment=True)[..., 0])
    near = model.vis.map.znear * model.stat.extent
    far = model.vis.map.zfar * model.stat.extent
    depth_mm = np.float32(1000 * near * far) / (np.float32(near) + depth_buffer[::-1] * np.float32(far - near))
    return {
        "jpg": simplejpeg.encode_jpeg(image, int(views["quality"][i]), "RGB", "444"),
        "mask.png": png.encode(mask),
        "depth.png": png.encode(depth_mm.astype(np.uint16)),
    }


peer.run(views, draw)
context.free()
gl_context.free()
