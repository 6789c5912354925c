"""Has Blender export one scene into the folder that is its argument, and saves Blender's own triangles beside it."""

import sys

import bpy
import numpy as np

folder = sys.argv[1]
bpy.ops.wm.read_factory_settings(use_empty=True)

picture = bpy.data.images.new("picture", 2, 1)
picture.pixels = [0, 0, 1, 1, 0, 1, 0, 1]
picture.filepath_raw = f"{folder}/my picture.png"
picture.save()
textured = bpy.data.materials.new("textured")
texture = textured.node_tree.nodes.new("ShaderNodeTexImage")
texture.image = picture
textured.node_tree.links.new(texture.outputs[0], textured.node_tree.nodes["Principled BSDF"].inputs["Base Color"])
red = bpy.data.materials.new("red")
red.node_tree.nodes["Principled BSDF"].inputs["Base Color"].default_value = (1, 0, 0, 1)

# A prism with concave ends, which is green, the picture's right half.
bpy.ops.mesh.primitive_cylinder_add(
    vertices=12, radius=0.05, depth=0.03, location=(0.1, 0.02, 0.03), rotation=(1, 0, 2)
)
star = bpy.context.object
for vertex in star.data.vertices:
    vertex.co.xy *= 0.4 if vertex.index // 2 % 2 else 1
for corner in star.data.uv_layers[0].data:
    corner.uv = (0.7 + 0.1 * corner.uv.x, corner.uv.y)
star.data.materials.append(textured)

# A red head on it, and a mirrored instance of that.
bpy.ops.mesh.primitive_monkey_add(size=0.05, location=(0, 0.1, 0), rotation=(0.3, 0.2, 0))
head = bpy.context.object
head.modifiers.new("triangles", "TRIANGULATE")
bpy.ops.object.modifier_apply(modifier="triangles")
head.data.materials.append(red)
head.parent = star
twin = head.copy()
twin.location = (0.1, 0, 0.05)
twin.scale = (-1, 2, 1)
bpy.context.collection.objects.link(twin)
bpy.context.view_layer.update()

triangles = {}
for thing in (star, head, twin):
    corners = np.array([thing.matrix_world @ vertex.co for vertex in thing.data.vertices])
    faces = np.array([triangle.vertices for triangle in thing.data.loop_triangles])
    triangles[thing.name] = corners[faces[:, ::-1] if thing.matrix_world.is_negative else faces]
np.savez(f"{folder}/triangles.npz", **triangles)

bpy.ops.wm.obj_export(filepath=f"{folder}/m.obj", forward_axis="Y", up_axis="Z")
bpy.ops.wm.stl_export(filepath=f"{folder}/m.stl", ascii_format=True)
bpy.ops.wm.ply_export(filepath=f"{folder}/m.ply")
bpy.ops.export_scene.fbx(filepath=f"{folder}/m.fbx")
bpy.ops.export_scene.fbx(
    filepath=f"{folder}/embedded.fbx",
    path_mode="COPY",
    embed_textures=True,
    apply_scale_options="FBX_SCALE_ALL",
    axis_up="Z",
    axis_forward="Y",
)
bpy.ops.export_scene.gltf(filepath=f"{folder}/m.gltf", export_format="GLTF_SEPARATE")
bpy.ops.export_scene.gltf(filepath=f"{folder}/draco.glb", export_draco_mesh_compression_enable=True)
