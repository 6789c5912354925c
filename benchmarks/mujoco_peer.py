"""MuJoCo's renderer through EGL: textures, shadows at 1024 and 4x multisampling. See peer.py."""

import os

os.environ["MUJOCO_GL"] = "egl"

import mujoco
import numpy as np
import peer
import simplejpeg

views = peer.read_views()
links = int(views["links"])
width, height = views["size"].tolist()
textures = views["textures"]


def xml_numbers(values: np.ndarray) -> str:
    return " ".join(map(str, values.ravel().tolist()))


assets = [
    f'<mesh name="m{i}" vertex="{xml_numbers(views[f"vertices{i}"])}" '
    f'face="{xml_numbers(views[f"faces{i}"])}" inertia="shell"/>'
    for i in range(links)
]
for i in range(len(textures)):
    assets.append(f'<texture name="t{i}" type="2d" builtin="flat" width="512" height="512"/>')
    assets.append(f'<material name="t{i}" texture="t{i}" texuniform="true" texrepeat="3 3" specular="0.3"/>')
geoms = [f'type="mesh" mesh="m{i}"' for i in range(links)] + ['type="box" size="1 1 1"']
bodies = "".join(f'<body mocap="true"><geom {geom} contype="0" conaffinity="0"/></body>' for geom in geoms)
model = mujoco.MjModel.from_xml_string(f"""
<mujoco>
  <statistic extent="1" center="0 0 0.3"/>
  <visual>
    <global offwidth="{width}" offheight="{height}"/>
    <quality shadowsize="1024" offsamples="4"/>
    <headlight ambient="0.4 0.4 0.4" diffuse="0 0 0" specular="0 0 0"/>
    <map znear="0.05" zfar="40"/>
  </visual>
  <asset>{"".join(assets)}</asset>
  <worldbody>
    <light directional="true" castshadow="true"/>
    <camera name="camera"/>
    <geom type="plane" size="10 10 10"/>
    {bodies}
  </worldbody>
</mujoco>""")
model.tex_data[:] = textures.ravel()
data = mujoco.MjData(model)
renderer = mujoco.Renderer(model, height, width)


def draw(i: int) -> dict[str, bytes]:
    """Return view `i` as a JPEG."""
    for part, pose in enumerate(views["poses"][i]):
        data.mocap_pos[part] = pose[:3, 3]
        mujoco.mju_mat2Quat(data.mocap_quat[part], pose[:3, :3].ravel())
    model.geom_size[-1] = views["block"][i] / 2
    model.geom_matid[:] = views["materials"][i] % len(textures)
    model.cam_pos[0] = views["camera"][i, :3, 3]
    mujoco.mju_mat2Quat(model.cam_quat[0], views["camera"][i, :3, :3].ravel())
    model.cam_fovy[0] = np.degrees(2 * np.arctan(height / 2 / views["focal"][i]))
    model.light_dir[0] = -views["light"][i]
    model.light_pos[0] = 3 * views["light"][i]
    mujoco.mj_kinematics(model, data)
    mujoco.mj_camlight(model, data)
    renderer.update_scene(data, "camera")
    return {"jpg": simplejpeg.encode_jpeg(np.ascontiguousarray(renderer.render()), 90, "RGB", "444")}


peer.run(views, draw)
renderer.close()
