"""Files as exporters really write them, with the values that their formats' specifications give."""

import numpy as np
import pytest
import trimesh
from helpers import ROOT
from mesh_writers import Gltf, collada_text, lines, png, three_mf_model, three_mf_object, words, zip_of

from synthgen.bodies.mesh import area_vectors
from synthgen.bodies.mesh_files import EmptyMeshError, read_meshes
from synthgen.bodies.sources import recording_sources
from synthgen.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

CASES = ROOT / "tests/fixtures/meshes"
RED, GREEN, BLUE, WHITE, GREY = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255), (180, 180, 180)
SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
HALVES = [[0, 1, 2], [0, 2, 3]]
SQUARE_VERTICES = lines(f"v {words(vertex)}" for vertex in SQUARE)
SQUARE_OBJ = SQUARE_VERTICES + "f 1 2 3 4\n"
SQUARE_UV = lines(f"vt {words(vertex[:2])}" for vertex in SQUARE)
TEXTURED_OBJ = f"mtllib m.mtl\nusemtl a\n{SQUARE_VERTICES}{SQUARE_UV}f 1/1 2/2 3/3 4/4\n"
QUARTERS = png([[RED, GREEN], [BLUE, WHITE]])  # As seen with v up, red is at the top left.
GLTF_UV = SQUARE[:, :2] * [1, -1] + [0, 1]  # The picture stands upright on the square.


def read(folder, files, **options):
    """Write the files, and read the first."""
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_meshes(folder / next(iter(files)), **options)


def area(meshes):
    return sum(np.linalg.norm(area_vectors(mesh.triangles), axis=1).sum() for mesh in meshes)


def bounds(meshes):
    vertices = np.vstack([mesh.vertices for mesh in meshes])
    return np.array([vertices.min(axis=0), vertices.max(axis=0)])


def blended_color(mesh, face, weights):
    color = weights @ mesh.colors[mesh.faces[face]]
    if mesh.image is not None:
        u, v = weights @ mesh.uv[mesh.faces[face]] % 1
        height, width = mesh.image.shape[:2]
        color = color / 255 * mesh.image[height - 1 - int(v * height), int(u * width)]
    return tuple(np.round(color).astype(int))


def color_at(meshes, x, y):
    """The colour of a flat mesh at a point, or None where it has a hole."""
    for mesh in meshes:
        weights = trimesh.triangles.points_to_barycentric(mesh.triangles, np.tile([x, y, 0], (len(mesh.faces), 1)))
        for face in np.flatnonzero((weights > -1e-9).all(axis=1)):
            return blended_color(mesh, face, weights[face])
    return None


def quarters(meshes):
    """The colours of the square's top left, top right, bottom left and bottom right."""
    return [color_at(meshes, x, y) for y in (0.76, 0.26) for x in (0.23, 0.73)]


def hues(meshes):
    """The area in square centimetres that is red, green, blue, white or grey."""
    areas = {}
    for mesh in meshes:
        for face, size in enumerate(np.linalg.norm(area_vectors(mesh.triangles), axis=1)):
            color = blended_color(mesh, face, np.full(3, 1 / 3))
            hue = "rgb"[np.argmax(color)] if np.ptp(color) > 100 else {WHITE: "white", GREY: "grey"}[color]
            areas[hue] = areas.get(hue, 0) + 1e4 * size
    return areas


BOX = 376  # The area of most cases' box, which is 10 x 8 x 6 cm.
CASE_AREAS = {
    "3mf-colour": {"r": BOX},
    "obj-two-mtllibs": {"r": BOX, "b": BOX},
    "ply-two-textures": {"r": 156, "g": 220},
    "obj-concave-ngon": {"grey": 232},
    "off-concave-ngon": {"grey": 232},
    "obj-blender-plate-with-hole": {"grey": 231.05},
    "stl-blender-plate-with-hole": {"grey": 231.05},
    "dae-linestrips-drops-part": {"r": 344},
    "dae-undefined-material-drops-part": {"r": 72, "grey": 272},
    "dae-decimal-commas": {"r": BOX},
    "obj-tabs": {"grey": BOX},
    "gltf-alpha-zero": {"r": 94},
    "glb-draco": {"grey": 286.44},
    "ply-blender-default-cylinder": {"grey": 286.44},
    "gltf-quantized": {"grey": BOX},
    "gltf-default-white": {"white": BOX},
    "obj-some-faces-without-uv": {"r": 400},
    "glb-blender-painted": {"r": 384},
    "ply-blender-painted": {"r": 384},
    **{name: {"b": BOX} for name in ("gltf-second-uv-set", "gltf-texture-transform", "gltf-uv-u16")},
    **{name: {"r": BOX} for name in ("dae-texture-backslash", "gltf-texture-uri-percent", "obj-texture-backslash")},
    **{name: {"r": BOX} for name in ("obj-texture-options", "obj-texture-windows-absolute", "obj-vertex-colours-mtl")},
    **{name: {"r": BOX} for name in ("dae-vertex-colours-with-material", "ply-vertex-colours-and-uv")},
}


def case_file(name):
    return next(path for path in (CASES / name).glob("[mu].*") if path.suffix != ".mtl")


@pytest.mark.parametrize(("name", "wanted"), CASE_AREAS.items())
def test_a_sample_file_has_its_area_in_each_colour(name, wanted):
    assert hues(read_meshes(case_file(name))) == pytest.approx(wanted, rel=2e-4)


@pytest.mark.parametrize(
    ("name", "absent"),
    [("obj-texture-missing", "tex.png"), ("obj-mtl-missing", "m.mtl"), ("ply-texturefile-missing", "tex.png")],
)
def test_a_missing_picture_or_library_is_reported(name, absent):
    with pytest.warns(UserWarning, match=f"{absent} is missing"):
        assert area(read_meshes(case_file(name))) == pytest.approx(BOX / 1e4)


def test_a_model_gets_one_warning_that_names_all_its_missing_files():
    with (
        pytest.warns(UserWarning, match="m.mtl is missing.*The same goes for tex.png") as caught,
        recording_sources("a", {}),
    ):
        for name in ("obj-mtl-missing", "obj-texture-missing", "ply-texturefile-missing"):
            read_meshes(case_file(name))
    assert len(caught) == 1


@pytest.mark.parametrize("picture", [b"not a picture", QUARTERS[:50]])
def test_a_damaged_picture_is_reported_and_the_materials_colour_stands_in(tmp_path, picture):
    with pytest.warns(UserWarning, match="its texture t.png"):
        meshes = read(tmp_path, {"m.obj": TEXTURED_OBJ, "m.mtl": "newmtl a\nKd 0 1 0\nmap_Kd t.png", "t.png": picture})
    assert quarters(meshes) == [GREEN] * 4


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SQUARE_OBJ,
        SQUARE_OBJ.replace("\n", "\r\n"),
        SQUARE_OBJ.replace("\n", "\r"),
        SQUARE_OBJ.replace("\n", " # a note\n  "),
        SQUARE_OBJ.replace(" ", "  \t"),
        SQUARE_OBJ.rstrip(),
        SQUARE_OBJ.replace("f 1 2", "f 1 \\\n2"),
        "# C:\\models\\\n" + SQUARE_OBJ,
        "# Größe\no Würfel\ng\n" + SQUARE_OBJ,
        SQUARE_OBJ.replace(" 0\n", " 0,0\n"),
        SQUARE_OBJ.replace("v 1 1", "v .1e1 1."),
        SQUARE_OBJ.replace(" 0\n", " +.0E+00\n"),
        SQUARE_OBJ.replace(" 0\n", " 0 1\n"),
        SQUARE_OBJ + "v 50 50 50\n",
        SQUARE_OBJ + "v 50 50 50\nl 1 5\np 5\n",
        SQUARE_VERTICES + "vn 0 0 1\nf 1//1 2//1 3//1\nf 1 3 4\n",
        SQUARE_VERTICES + "f 1//1 2//2 3//3 4//4\n",
        SQUARE_VERTICES + "f 1/1/1 2/2/2 3/3/3 4/4/4\n",
        SQUARE_VERTICES + "f 1// 2// 3// 4//\n",
        SQUARE_VERTICES + "vn 0 0 1\nf 1/0/1 2/0/1 3/0/1 4/0/1\n",
        SQUARE_VERTICES + "vn nan nan nan\nvn -1.#IND00 -1.#IND00 -1.#IND00\nf 1//1 2//1 3//2 4//2\n",
        SQUARE_VERTICES + "vt 0.5\nvt nan nan\nf 1/1 2/1 3/2 4/2\n",
        SQUARE_VERTICES + "f 1/0 2/0 3/0\nf 1/0/0 3/0/0 4/0/0",
        SQUARE_VERTICES + "f 1 2 2 3 4 1\n",
        SQUARE_VERTICES + "usemtl\nf 1 2 3\nusemtl (null)\ns off\nf 1 3 4\n",
        "f 1 2 3 4\n" + SQUARE_VERTICES,
    ],
)
def test_an_obj_reads_the_same_however_it_is_typed(tmp_path, text):
    meshes = read(tmp_path, {"m.obj": text})
    assert area(meshes) == pytest.approx(1)
    np.testing.assert_array_equal(bounds(meshes), [[0, 0, 0], [1, 1, 0]])
    assert quarters(meshes) == [GREY] * 4


@pytest.mark.parametrize(
    ("library", "wanted"),
    [
        ("Kd 0 0 0\nmap_Kd t.png", [RED, GREEN, BLUE, WHITE]),
        ("\tmap_kd  T.PNG ", [RED, GREEN, BLUE, WHITE]),
        ('map_Kd "/home/someone/my maps/t.png"', [RED, GREEN, BLUE, WHITE]),
        ("map_Kd -bm 1 -blendu on -o 0.5 t.png", [GREEN, RED, WHITE, BLUE]),
        ("map_Kd -s 0.5 0.5 1 -o 0 0.5 0 t.png", [RED] * 4),
        ("map_Kd -clamp on -o 0.5 0 0 t.png", [GREEN, GREEN, WHITE, WHITE]),
        ("map_Kd t.png\nmap_d mask.png", [RED, None, None, WHITE]),
        ("Kd 1 0 0\nmap_d mask.png", [RED, None, None, RED]),
        ("map_Kd t.png # the paint", [RED, GREEN, BLUE, WHITE]),
        ("map_Kd mask.png\nmap_d mask.png", [WHITE, (0, 0, 0), (0, 0, 0), WHITE]),
        ("map_Kd holes.png\nmap_d holes.png", [RED, None, None, RED]),
        ("Kd 200 100 50", [(200, 100, 50)] * 4),
        ("Kd 1", [WHITE] * 4),
        ("Kd 0,0 1,0 0,0\nmap_Bump absent.png", [GREEN] * 4),
        ("Ks 1 0 0", [GREY] * 4),
        ("Kd 1 0 0\nTr 1", [RED] * 4),
        ("Kd 1 0 0\nd 0", [RED] * 4),
    ],
)
def test_an_obj_has_the_looks_of_its_library(tmp_path, library, wanted):
    files = {
        "m.obj": TEXTURED_OBJ,
        "m.mtl": f"newmtl a\n{library}",
        "t.png": QUARTERS,
        "mask.png": png(255 * np.eye(2)),
        "holes.png": png([[(*RED, 255), (*RED, 0)], [(*RED, 0), (*RED, 255)]]),
    }
    assert quarters(read(tmp_path, files)) == wanted


def test_an_objs_libraries_may_come_late_in_a_list_and_from_another_folder(tmp_path):
    faces = "usemtl my red\no first\nf 1/1 2/2 3/3\ng second\nusemtl b#2\no third\nf 1/1 3/3 4/4\n"
    files = {
        "m.obj": f"{SQUARE_VERTICES}{SQUARE_UV}{faces}mtllib my lib.mtl looks\\b.mtl\n",
        "my lib.mtl": "newmtl my red\r\nKd 1 0 0\r\n",
        "looks/b.mtl": "newmtl b#2\nmap_Kd t.png",
        "looks/t.png": png([[BLUE]]),
    }
    digests = {}
    with recording_sources("part", digests):
        meshes = read(tmp_path, files)
    assert (color_at(meshes, 0.9, 0.1), color_at(meshes, 0.1, 0.9)) == (RED, BLUE)
    assert set(digests) == {"part", "part/my lib.mtl", "part/b.mtl", "part/t.png"}


def test_a_comment_after_a_materials_name_is_no_part_of_it(tmp_path):
    text = f"mtllib m.mtl # the looks\n{SQUARE_VERTICES}usemtl paint #1 # lid\nf 1 2 3\nusemtl paint #2\nf 1 3 4\n"
    files = {"m.obj": text, "m.mtl": "newmtl paint #1\nKd 1 0 0\nnewmtl paint #2 # blue\nKd 0 0 1"}
    assert quarters(read(tmp_path, files)) == [BLUE, BLUE, BLUE, RED]


def test_a_material_that_no_library_defines_is_reported(tmp_path):
    with pytest.warns(UserWarning, match="its material a is in no library"):
        meshes = read(tmp_path, {"m.obj": TEXTURED_OBJ, "m.mtl": "newmtl b\nKd 1 0 0"})
    assert quarters(meshes) == [GREY] * 4


@pytest.mark.parametrize(("clear", "wanted"), [("d 0", 0.5), ("Tr 1", 0.5), ("d 0.5", 1), ("d 1\nTr 1", 1)])
def test_an_objs_transparent_material_is_left_out(tmp_path, clear, wanted):
    text = f"mtllib m.mtl\n{SQUARE_VERTICES}usemtl a\nf 1 2 3\nusemtl b\nf 1 3 4\n"
    assert area(read(tmp_path, {"m.obj": text, "m.mtl": f"newmtl a\nKd 1 0 0\nnewmtl b\n{clear}"})) == wanted


@pytest.mark.parametrize(
    ("color", "wanted"),
    [("1 0 0", RED), ("255 0 0", RED), ("1 0 0 1", RED), ("0.75 0.75 0.75", GREEN), ("0 0 0", GREEN)],
)
def test_vertex_colours_win_over_the_material_unless_they_are_one_grey(tmp_path, color, wanted):
    text = "mtllib m.mtl\nusemtl a\n" + SQUARE_OBJ.replace(" 0\n", f" 0 {color}\n")
    assert quarters(read(tmp_path, {"m.obj": text, "m.mtl": "newmtl a\nKd 0 1 0"})) == [wanted] * 4


@pytest.mark.parametrize("kept_faces", [150, 200.5])
def test_an_obj_that_stops_among_its_faces_is_refused(tmp_path, kept_faces):
    ball = trimesh.creation.icosphere(2)
    text = lines(f"v {words(vertex)}" for vertex in ball.vertices)
    text += lines(f"f {words(face + 1)}" for face in ball.faces[: int(kept_faces)])
    with pytest.raises(InputError, match="truncated"):
        read(tmp_path, {"m.obj": text[:-2] if kept_faces % 1 else text})


def ply(vertex_properties, vertex_rows, face_properties, face_rows, comment=""):
    vertices = lines(f"{words(vertex)} {row}" for vertex, row in zip(SQUARE, np.resize(vertex_rows, 4), strict=True))
    return (
        f"ply\nformat ascii 1.0\ncomment {comment}\nelement vertex 4\n"
        + lines(f"property {each}" for each in ["float x", "float y", "float z", *vertex_properties])
        + f"element face {len(face_rows)}\n"
        + lines(f"property {each}" for each in ["list uint8 int32 vertex_index", *face_properties])
        + f"element edge 1\nproperty int vertex1\nproperty int vertex2\nend_header\n{vertices}{lines(face_rows)}0 1\n"
    )


def channels(kind):
    return [f"{kind} {name}" for name in ("red", "green", "blue")]


def three_mf(resources, triangle_attributes):
    model = three_mf_model(resources + three_mf_object(SQUARE, HALVES, triangle_attributes), '<item objectid="1"/>')
    return zip_of({"3D/3dmodel.model": model, "3D/Textures/t.png": QUARTERS})


LOWER_RED_UPPER_BLUE = [BLUE, BLUE, BLUE, RED]  # The samples on the diagonal lie just above it.
SEAM = ["3 0 1 2 6 .2 .8 .2 .8 .2 .8", "3 0 2 3 6 .2 .2 .2 .2 .2 .2"]
COLORS_3MF = '<m:colorgroup id="5"><m:color color="#FF0000"/><m:color color="#0000FFFF"/></m:colorgroup>'
TEXTURE_3MF = (
    '<m:texture2d id="4" path="/3D/Textures/t.png"/><m:texture2dgroup id="5" texid="4">'
    '<m:tex2coord u="0.7" v="0.7"/></m:texture2dgroup>'
)
COLORED = {
    "floats.ply": (ply(channels("float"), ["0 1 0"], [], ["4 0 1 2 3"]), [GREEN] * 4),
    "overshoot.ply": (ply(channels("float"), ["0 1.000001 0"], [], ["4 0 1 2 3"]), [GREEN] * 4),
    "windows.ply": (ply(["float nx", "float ny"], ["-1.#IND -nan(ind)"], [], ["4 0 1 2 3"]), [GREY] * 4),
    "crlf.ply": (ply(channels("uchar"), ["0 255 0"], [], ["4 0 1 2 3"]).replace("\n", "\r\n"), [GREEN] * 4),
    "words.ply": (ply(channels("ushort"), ["0 65535 0"], [], ["4 0 1 2 3"]), [GREEN] * 4),
    "faces.ply": (ply([], [""], channels("uchar"), ["3 0 1 2 255 0 0", "3 0 2 3 0 0 255"]), LOWER_RED_UPPER_BLUE),
    "seam.ply": (ply([], [""], ["list uchar float texcoord"], SEAM, "TextureFile t.png"), LOWER_RED_UPPER_BLUE),
    "bop.ply": (
        ply(
            ["float texture_u", "float texture_v"], ["0 0", "1 0", "1 1", "0 1"], [], ["4 0 1 2 3"], "TextureFile t.png"
        ),
        [RED, GREEN, BLUE, WHITE],
    ),
    "vertices.off": ("COFF\n4 1 0\n" + lines(f"{words(v)} 0 255 0 255" for v in SQUARE) + "4 0 1 2 3", [GREEN] * 4),
    "faces.off": (f"OFF4 2 0\n# a\n\n{lines(map(words, SQUARE))}3 0 1 2 1. 0 0\n3 0 2 3 0 0 1.", LOWER_RED_UPPER_BLUE),
    "group.3mf": (three_mf(COLORS_3MF, 'pid="5" p1="1"'), [BLUE] * 4),
    "texture.3mf": (three_mf(TEXTURE_3MF, 'pid="5" p1="0"'), [GREEN] * 4),
}


@pytest.mark.parametrize("name", COLORED)
def test_colours_on_vertices_faces_and_corners_are_kept(tmp_path, name):
    content, wanted = COLORED[name]
    assert quarters(read(tmp_path, {name: content, "t.png": QUARTERS})) == wanted


def transformed(**keys):
    return {"use": {"extensions": {"KHR_texture_transform": keys}}}


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, [RED, GREEN, BLUE, WHITE]),
        (transformed(offset=[0, 0.5]), [BLUE, WHITE, RED, GREEN]),
        (transformed(scale=[0.5, 0.5]), [RED] * 4),
        # The specification's own example shows the picture's bottom left quarter.
        (transformed(offset=[0, 1], rotation=np.pi / 2, scale=[0.5, 0.5]), [BLUE] * 4),
        (transformed(offset=[0, 0.5]) | {"sampler": {"wrapT": 33071}}, [BLUE, WHITE, BLUE, WHITE]),
        (transformed(offset=[1, 1]) | {"sampler": {"wrapS": 33648, "wrapT": 33648}}, [WHITE, BLUE, GREEN, RED]),
    ],
)
def test_a_gltf_texture_is_placed_and_wrapped_as_specified(tmp_path, options, wanted):
    document = Gltf(SQUARE, HALVES)
    document.texture(QUARTERS, GLTF_UV, **options)
    assert quarters(read(tmp_path, {"m.glb": document.binary()})) == wanted


@pytest.mark.parametrize("extension", ["EXT_texture_webp", "EXT_texture_avif", "MSFT_texture_dds"])
def test_a_gltf_texture_in_any_format_multiplies_with_linear_colours(tmp_path, extension):
    document = Gltf(SQUARE, HALVES)
    document.texture(png([[(255, 255, 0)]], extension.split("_")[-1], lossless=True, quality=100), GLTF_UV)
    document.require(extension)
    document.json["textures"] = [{"extensions": {extension: {"source": 0}}}]
    document.json["materials"][0]["pbrMetallicRoughness"]["baseColorFactor"] = [0.5, 1, 1, 0]
    document.primitive["attributes"]["COLOR_0"] = document.accessor([[255, 55, 255, 0]] * 4, "u1", normalized=True)
    np.testing.assert_allclose(quarters(read(tmp_path, {"m.gltf": document.text()})), [(188, 128, 0)] * 4, atol=1)


@pytest.mark.parametrize(("mode", "wanted"), [("OPAQUE", 1), ("MASK", 1 - 0.09 * np.pi), ("BLEND", 1 - 0.09 * np.pi)])
def test_the_holes_in_a_texture_are_holes_in_the_mesh(tmp_path, mode, wanted):
    is_hole = np.hypot(*(np.indices((64, 64)) + 0.5) / 64 - [[[0.35]], [[0.6]]]) < 0.3
    document = Gltf(SQUARE, HALVES)
    document.texture(png(np.where(is_hole[..., None], [*GREEN, 0], [*RED, 255])), GLTF_UV, alphaMode=mode)
    meshes = read(tmp_path, {"m.glb": document.binary()})
    assert area(meshes) == pytest.approx(wanted, abs=0.005)
    assert (color_at(meshes, 0.6, 0.85), color_at(meshes, 0.6, 0.25)) == (GREEN if mode == "OPAQUE" else None, RED)


@pytest.mark.parametrize(("mode", "order"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3]), (4, [0, 1, 2, 0, 2, 3])])
def test_gltfs_strips_and_fans_face_one_way(tmp_path, mode, order):
    document = Gltf(SQUARE[order])
    document.json["meshes"][0]["primitives"].append(
        {"mode": 1, "attributes": {"POSITION": document.accessor(9 * SQUARE)}}
    )
    document.primitive["mode"] = mode
    (mesh,) = read(tmp_path, {"m.glb": document.binary()})
    np.testing.assert_allclose(area_vectors(mesh.triangles), [[0, 0, 0.5]] * 2)


def test_only_the_default_scenes_visible_nodes_count_and_each_instance_does(tmp_path):
    document = Gltf(SQUARE, HALVES)
    places = {"TRANSLATION": document.accessor([[0, 0, 2], [0, 0, 3], [0, 0, 4]])}
    document.json["nodes"] += [
        {"mesh": 0, "extensions": {"EXT_mesh_gpu_instancing": {"attributes": places}}},
        {"mesh": 0, "translation": [0, 0, 5], "scale": [1, -1, 1]},
        {"mesh": 0, "extensions": {"KHR_node_visibility": {"visible": False}}},
    ]
    document.json["scene"] = document.add("scenes", {"nodes": [1, 2, 3]})
    meshes = read(tmp_path, {"m.glb": document.binary()}, gltf_y_up=True)
    assert area(meshes) == 4
    np.testing.assert_allclose(bounds(meshes), [[0, -5, -1], [1, -2, 1]])
    np.testing.assert_allclose(area_vectors(meshes[0].triangles), [[0, -0.5, 0]] * 8)


def test_a_gltf_mesh_is_morphed_and_skinned_as_it_stands(tmp_path):
    document = Gltf(SQUARE, HALVES)
    sparse = {
        "count": 1,
        "indices": {"bufferView": document.view(b"\2"), "componentType": 5121},
        "values": {"bufferView": document.view(np.float32([4, 0, 0]).tobytes())},
    }
    target = document.add("accessors", {"componentType": 5126, "type": "VEC3", "count": 4, "sparse": sparse})
    document.primitive["targets"] = [{"POSITION": target}]
    document.json["meshes"][0]["weights"] = [0.5]
    document.primitive["attributes"]["JOINTS_0"] = document.accessor(np.zeros((4, 4)), "u1")
    document.primitive["attributes"]["WEIGHTS_0"] = document.accessor([[1, 0, 0, 0]] * 4)
    inverse_bind = document.accessor([trimesh.transformations.translation_matrix([0, 0, -1]).T])
    joint = document.add("nodes", {"translation": [0, 0, 3]})
    document.node.update(
        skin=document.add("skins", {"joints": [joint], "inverseBindMatrices": inverse_bind}), scale=[9] * 3
    )
    np.testing.assert_allclose(bounds(read(tmp_path, {"m.glb": document.binary()})), [[0, 0, 2], [3, 1, 2]])


def changed_gltf(**sections):
    document = Gltf(SQUARE, HALVES)
    document.json.update(sections)
    return document.text()


def collada_material(name, extra=""):
    """A red material."""
    shading = f"<phong><diffuse><color>1 0 0 1</color></diffuse>{extra}</phong>"
    effect = (
        f'<effect id="{name}-fx"><profile_COMMON><technique sid="t">{shading}</technique></profile_COMMON></effect>'
    )
    material = f'<material id="{name}"><instance_effect url="#{name}-fx"/></material>'
    return f"<library_effects>{effect}</library_effects><library_materials>{material}</library_materials>"


def collada_node(x, material=None):
    binding = f'<instance_material symbol="a" target="#{material}"/>' if material else ""
    binding = f"<bind_material><technique_common>{binding}</technique_common></bind_material>"
    return f'<node><translate>{x} 0 0</translate><instance_geometry url="#g">{binding}</instance_geometry></node>'


TWO_TRIANGLES = (
    '<triangles material="a" count="1">INPUT<p>0 1 2</p></triangles><triangles count="1">INPUT<p>0 2 3</p></triangles>'
)


@pytest.mark.parametrize(
    ("primitives", "wanted"),
    [
        ('<polygons count="1">INPUT<p>0 1 2 3</p></polygons>', 1),
        ('<tristrips count="1">INPUT<p>0 1 3 2</p></tristrips>', 1),
        ('<trifans count="1">INPUT<p>0 1 2 3</p></trifans>', 1),
        ('<tristrips count="2">INPUT<p>0 1 3 2</p><p>4 5 7 6</p></tristrips>', 1.25),
        ('<triangles count="0">INPUT<p/></triangles><trifans count="1">INPUT<p>0 1 2 3</p></trifans>', 1),
        ('<lines count="1">INPUT<p>0 1</p></lines><polygons count="1">INPUT<p>0 1 2 3</p></polygons>', 1),
        ('<polygons count="1">INPUT<ph><p>0 1 2 3</p><h>7 6 5 4</h></ph></polygons>', 0.75),
    ],
)
def test_every_kind_of_collada_surface_is_read(tmp_path, primitives, wanted):
    vertices = np.vstack([SQUARE, SQUARE / 2 + [0.25, 0.25, 0]])
    assert area(read(tmp_path, {"m.dae": collada_text(vertices, primitives)})) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("extra", "wanted"),
    [
        ("", RED),
        ('<transparent opaque="A_ONE"><color>1 1 1 0</color></transparent>', None),
        ('<transparent opaque="RGB_ZERO"><color>0 0 0 1</color></transparent>', RED),
        ('<transparent opaque="RGB_ZERO"><color>1 1 1 1</color></transparent>', None),
    ],
)
def test_a_collada_material_counts_only_where_it_is_bound(tmp_path, extra, wanted):
    nodes = collada_node(0, "first") + collada_node(1, "second") + collada_node(2)
    text = collada_text(SQUARE, TWO_TRIANGLES, nodes, collada_material("first", extra) + collada_material("second"))
    meshes = read(tmp_path, {"m.dae": text}, color=GREEN)
    assert [color_at(meshes, x + 0.9, 0.1) for x in range(3)] == [wanted, RED, GREEN]


def test_a_collada_file_whose_materials_are_all_transparent_means_the_opposite(tmp_path):
    material = collada_material("m", "<transparency><float>0</float></transparency>")
    text = collada_text(SQUARE, TWO_TRIANGLES, collada_node(0, "m") + collada_node(1), material)
    assert area(read(tmp_path, {"m.dae": text})) == 2


@pytest.mark.parametrize(
    ("transform", "wanted"),
    [
        ("<rotate>0 0 2 90</rotate>", [[-1, 0, 0], [0, 1, 0]]),
        ('<rotate sid="turn">1 1 1 120</rotate>', [[0, 0, 0], [0, 1, 1]]),
        ("<rotate>0 0 0 90</rotate><skew>0 0 1 0 1 0 0</skew>", [[0, 0, 0], [1, 1, 0]]),
    ],
)
def test_a_collada_rotation_keeps_the_size_whatever_the_length_of_its_axis(tmp_path, transform, wanted):
    text = collada_text(SQUARE, TWO_TRIANGLES).decode().replace("<instance_geometry", f"{transform}<instance_geometry")
    np.testing.assert_allclose(bounds(read(tmp_path, {"m.dae": text})), wanted, atol=1e-6)


def test_a_collada_skew_is_refused(tmp_path):
    skewed = "<skew>45 0 1 0 1 0 0</skew><instance_geometry"
    with pytest.raises(InputError, match="<skew>"):
        read(tmp_path, {"m.dae": collada_text(SQUARE, TWO_TRIANGLES).decode().replace("<instance_geometry", skewed)})


def test_colladas_library_nodes_are_placed_for_each_instance(tmp_path):
    library = (
        '<library_nodes><node id="n"><rotate>0 0 1 90</rotate><instance_geometry url="#g"/></node></library_nodes>'
    )
    nodes = "".join(f'<node><translate>0 0 {z}</translate><instance_node url="#n"/></node>' for z in (1, 2))
    text = collada_text(SQUARE, TWO_TRIANGLES, nodes, library, '<title>R&D</title><unit meter="0,01"/>')
    normals = b'<source id="n"><float_array id="b" count="3">-1.#IND00 1.#QNAN NaN</float_array></source>'
    text = text.replace(b"<vertices", normals + b"<vertices")
    np.testing.assert_allclose(bounds(read(tmp_path, {"m.dae": text})), [[-0.01, 0, 0.01], [0, 0.01, 0.02]], atol=1e-8)


SELF_CONTAINED = '<object id="1"><components><component objectid="1"/></components></object>'
REFUSED = {
    "a.gltf": (changed_gltf(extensionsRequired=["KHR_texture_basisu"]), "requires the extension KHR_texture_basisu"),
    "b.gltf": (changed_gltf(nodes=[{"mesh": 0, "children": [0]}]), "contain themselves"),
    "c.gltf": (changed_gltf(asset={"version": "1.0"}), "is glTF 1.0"),
    "d.gltf": (changed_gltf().replace(b"data:", b"gone.bin?"), "its buffer gone.bin.* is missing"),
    "a.3mf": (
        zip_of({"3D/3dmodel.model": three_mf_model(SELF_CONTAINED, '<item objectid="1"/>')}),
        "contain themselves",
    ),
    "b.3mf": (zip_of({"3D/3dmodel.model": three_mf_model("", "", 'requiredextensions="b"')}), "requires the extension"),
    "a.obj": (SQUARE_OBJ.replace("v 1 1", "v nan 1"), "not numbers"),
    "e.obj": (SQUARE_OBJ.replace("v 1 1", "v x 1") + "v 0 0 1\n", "`x` for a number"),
    "b.obj": (SQUARE_OBJ.replace("3 4", "3 5"), "out of range"),
    "c.obj": (SQUARE_OBJ.encode("utf-16"), "UTF-16"),
    "d.obj": (SQUARE_OBJ + "cstype bspline\nsurf 0 1 0 1 1 2 3 4\nend\n", "free-form"),
    "a.stl": ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 84\n", "git lfs pull"),
    "b.stl": ("\n<!DOCTYPE html>\n<html></html>", "web page"),
    "c.ply": (ply([], [""], [], ["3 0 1 2 7"]), "more numbers"),
    "a.ply": (ply([], [""], [], ["3 0 1 7"]), "vertices are missing"),
    "b.ply": (ply([], [""], [], ["3 0 1 2"]).replace("vertex 4", "vertex 4000000000000"), "truncated"),
    "a.dae": (
        collada_text(
            SQUARE, TWO_TRIANGLES, '<node id="n"><instance_geometry url="#g"/><instance_node url="#n"/></node>'
        ),
        "damaged",
    ),
    "b.dae": (
        collada_text(SQUARE, TWO_TRIANGLES, collada_node(0) + '<node><instance_geometry url="#gone"/></node>'),
        "#gone",
    ),
    "a.usdz": ("PK", "Convert it to one of"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_cannot_be_read_rightly_is_refused_with_its_cause(tmp_path, name):
    content, cause = REFUSED[name]
    with pytest.raises(InputError, match=cause) as refusal:
        read(tmp_path, {name: content})
    assert not isinstance(refusal.value, EmptyMeshError)


EMPTY = {
    "zero.stl": b"",
    "header.stl": b"solid tool0".ljust(80),
    "binary.stl": bytes(84),
    "ascii.stl": "solid a\nendsolid a\n",
    "m.obj": "# Nothing.\n",
    "m.dae": collada_text(SQUARE, ""),
    "scene.dae": collada_text(SQUARE, TWO_TRIANGLES, "<node/>"),
    "points.ply": ply([], [""], [], []),
    "m.gltf": changed_gltf(scenes=[{}]),
}


@pytest.mark.parametrize("name", EMPTY)
def test_an_empty_file_is_told_from_a_broken_one(tmp_path, name):
    with pytest.raises(EmptyMeshError):
        read(tmp_path, {name: EMPTY[name]})
