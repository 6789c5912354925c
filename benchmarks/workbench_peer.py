"""Blender's own Workbench with FXAA and shadows, a render call for each frame, untextured. See peer.py."""

import os
import sys
from pathlib import Path

import bpy
import peer
from mathutils import Matrix

views = peer.read_views()
bpy.ops.wm.read_factory_settings(use_empty=True)
scene = bpy.context.scene
parts = []
for i in range(int(views["links"])):
    mesh = bpy.data.meshes.new("link")
    mesh.from_pydata(views[f"vertices{i}"].tolist(), [], views[f"faces{i}"].tolist())
    parts.append(bpy.data.objects.new("link", mesh))
    scene.collection.objects.link(parts[-1])
bpy.ops.mesh.primitive_cube_add(size=1)
parts.append(bpy.context.object)
bpy.ops.mesh.primitive_plane_add(size=20)
bpy.ops.object.camera_add()
scene.camera = bpy.context.object
scene.render.engine = "BLENDER_WORKBENCH"
scene.display.render_aa = "FXAA"
scene.display.shading.show_shadows = True
scene.display.shading.color_type = "RANDOM"
scene.view_settings.view_transform = "Standard"
scene.render.resolution_x, scene.render.resolution_y = views["size"].tolist()
scene.render.image_settings.file_format = "JPEG"
scene.render.image_settings.quality = 90
frame = Path(sys.argv[2], f"{sys.argv[3]}.jpg")
scene.render.filepath = str(frame)


def draw(i: int) -> dict[str, bytes]:
    """Return view `i` as a JPEG."""
    for part, pose in zip(parts, views["poses"][i], strict=True):
        part.matrix_world = Matrix(pose.tolist())
    parts[-1].scale = views["block"][i].tolist()
    scene.camera.matrix_world = Matrix(views["camera"][i].tolist())
    scene.camera.data.lens = views["focal"][i] * scene.camera.data.sensor_width / scene.render.resolution_x
    scene.display.light_direction = (views["light"][i][[0, 2, 1]] * [1, 1, -1]).tolist()
    bpy.ops.render.render(write_still=True)
    return {"jpg": frame.read_bytes()}


peer.run(views, draw)
sys.stdout.flush()
os._exit(0)
