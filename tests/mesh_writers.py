"""Writes one solid in each mesh format, from the formats' specifications and without any of the package's code."""

import base64
import io
import json
import struct
import zipfile
from dataclasses import dataclass, replace

import DracoPy
import meshopt
import numpy as np
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation


@dataclass
class Solid:
    """A closed surface, as concave polygons and again as triangles."""

    vertices: np.ndarray
    polygons: list[list[int]]
    triangles: np.ndarray

    def mesh(self):
        return trimesh.Trimesh(self.vertices, self.triangles, process=False)


def random_solid(seed):
    """A tilted prism over a star with 10 to 16 corners, about 0.1 m across and off its origin."""
    rng = np.random.default_rng(seed)
    count = 2 * rng.integers(5, 9)
    angles = (np.arange(count) + rng.uniform(-0.3, 0.3, count)) * 2 * np.pi / count
    radii = np.where(np.arange(count) % 2, 0.02, 0.06) * rng.uniform(0.8, 1.2, count)
    outline = np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])
    cap = trimesh.creation.triangulate_polygon(trimesh.path.polygons.Polygon(outline), engine="earcut")[1] % count
    vertices = np.vstack([np.insert(outline, 2, height, axis=1) for height in (0, rng.uniform(0.02, 0.05))])
    sides = [[i, (i + 1) % count, (i + 1) % count + count, i + count] for i in range(count)]
    polygons = [list(range(count))[::-1], list(range(count, 2 * count)), *sides]
    triangles = np.vstack([cap[:, ::-1], cap + count, np.array(sides)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)])
    vertices = Rotation.random(random_state=seed).apply(vertices) + rng.uniform(-0.05, 0.05, 3)
    return Solid(vertices, polygons, triangles)


def words(values, separator=" "):
    return separator.join(f"{value:.9g}" for value in np.ravel(values))


def lines(rows):
    return "".join(f"{row}\n" for row in rows)


def mirrored(solid):
    """The solid's mirror image in x, facing out. A file undoes the mirroring with a node's transform."""
    return Solid(solid.vertices * [-1, 1, 1], [each[::-1] for each in solid.polygons], solid.triangles[:, ::-1])


def stl_binary(solid):
    facets = b"".join(struct.pack("<12fH", 0, 0, 0, *solid.vertices[face].ravel(), 0) for face in solid.triangles)
    return b"solid, although it is binary".ljust(80) + struct.pack("<I", len(solid.triangles)) + facets


def stl_ascii(solid):
    loops = [lines(f"vertex {words(vertex)}" for vertex in solid.vertices[face]) for face in solid.triangles]
    facets = lines(f"facet normal 0 0 0\nouter loop\n{loop}endloop\nendfacet" for loop in loops)
    return f"solid part\n{facets}endsolid part\n".encode()


def obj(solid):
    faces = lines(f"f {words(np.add(polygon, 1))}" for polygon in solid.polygons)
    return (lines(f"v {words(vertex)}" for vertex in solid.vertices) + faces).encode()


def obj_relative(solid):
    """Each polygon follows its own vertices, and counts back to them."""
    text = ""
    for polygon in solid.polygons:
        text += lines(f"v {words(vertex)}" for vertex in solid.vertices[polygon])
        text += f"f {words(range(-len(polygon), 0))}\n"
    return text.encode()


def _counted_rows(solid):
    return lines(map(words, solid.vertices)) + lines(words([len(polygon), *polygon]) for polygon in solid.polygons)


def off(solid):
    return f"OFF\n{len(solid.vertices)} {len(solid.polygons)} 0\n{_counted_rows(solid)}".encode()


def _ply_header(solid, encoding):
    properties = lines(f"property double {axis}" for axis in "xyz")
    return (
        f"ply\nformat {encoding} 1.0\nelement vertex {len(solid.vertices)}\n{properties}"
        f"element face {len(solid.polygons)}\nproperty list uchar int vertex_indices\nend_header\n"
    ).encode()


def ply_ascii(solid):
    return _ply_header(solid, "ascii") + _counted_rows(solid).encode()


def ply_big_endian(solid):
    faces = b"".join(struct.pack(f">B{len(polygon)}i", len(polygon), *polygon) for polygon in solid.polygons)
    return _ply_header(solid, "binary_big_endian") + solid.vertices.astype(">f8").tobytes() + faces


def collada_text(vertices, primitives, nodes=None, libraries="", asset=""):
    """A document with one geometry, `g`, whose vertex input is `INPUT`."""
    primitives = primitives.replace("INPUT", '<input semantic="VERTEX" source="#v" offset="0"/>')
    parameters = "".join(f'<param name="{axis}" type="float"/>' for axis in "XYZ")
    nodes = nodes or '<node><instance_geometry url="#g"/></node>'
    return f"""<?xml version="1.0"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1"><asset>{asset}</asset>{libraries}
<library_geometries><geometry id="g"><mesh>
<source id="p"><float_array id="a" count="{np.size(vertices)}">{words(vertices)}</float_array><technique_common>
<accessor source="#a" count="{len(vertices)}" stride="3">{parameters}</accessor></technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>{primitives}</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="s">{nodes}</visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#s"/></scene></COLLADA>
""".encode()


def collada(solid):
    """In inches, mirrored twice, and with an up axis that does not count."""
    solid = mirrored(solid)
    polylist = (
        f'<polylist count="{len(solid.polygons)}">INPUT<vcount>{words([len(each) for each in solid.polygons])}</vcount>'
        f"<p>{words(np.concatenate(solid.polygons))}</p></polylist>"
    )
    nodes = '<node><scale>-1 1 1</scale><node><instance_geometry url="#g"/></node></node>'
    return collada_text(solid.vertices / 0.0254, polylist, nodes, asset='<unit meter="0.0254"/><up_axis>Y_UP</up_axis>')


def zip_of(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def three_mf_model(resources, build="", attributes=""):
    schemas = "http://schemas.microsoft.com/3dmanufacturing"
    return (
        f'<model xmlns="{schemas}/core/2015/02" xmlns:p="{schemas}/production/2015/06" '
        f'xmlns:m="{schemas}/material/2015/02" {attributes}><resources>{resources}</resources>'
        f"<build>{build}</build></model>"
    )


def three_mf_object(vertices, triangles, triangle_attributes=""):
    points = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in vertices)
    faces = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}" {triangle_attributes}/>' for a, b, c in triangles)
    return f'<object id="1"><mesh><vertices>{points}</vertices><triangles>{faces}</triangles></mesh></object>'


def three_mf(solid):
    """As slicers save it: in millimetres, with the mesh in a part of its own."""
    solid = mirrored(solid)
    component = '<component p:path="/3D/Objects/a.model" objectid="1" transform="-1 0 0 0 1 0 0 0 1 0 0 0"/>'
    item = '<item objectid="2" transform="1 0 0 0 1 0 0 0 1 5 6 7"/>'
    main = three_mf_model(
        f'<object id="2"><components>{component}</components></object>', item, 'requiredextensions="p"'
    )
    part = three_mf_model(three_mf_object(1000 * solid.vertices - [-5, 6, 7], solid.triangles))
    return zip_of({"3D/3dmodel.model": main, "3D/Objects/a.model": part})


def fbx(solid):
    """In ASCII, with y up and in centimetres."""
    vertices = 100 * solid.vertices[:, [0, 2, 1]] * [1, 1, -1]
    indices = np.concatenate([[*polygon[:-1], ~polygon[-1]] for polygon in solid.polygons])
    axes = {"UpAxis": 1, "FrontAxis": 2, "CoordAxis": 0, "UpAxisSign": 1, "FrontAxisSign": 1, "CoordAxisSign": 1}
    settings = lines(f'P: "{name}", "int", "Integer", "",{value}' for name, value in axes.items())
    return f"""; FBX 7.4.0 project file
FBXHeaderExtension: {{\nFBXVersion: 7400\n}}
GlobalSettings: {{\nProperties70: {{\n{settings}P: "UnitScaleFactor", "double", "Number", "",1\n}}\n}}
Objects: {{
Geometry: 1, "Geometry::part", "Mesh" {{
Vertices: *{vertices.size} {{\na: {words(vertices, ",")}\n}}
PolygonVertexIndex: *{len(indices)} {{\na: {words(indices, ",")}\n}}
}}
Model: 2, "Model::part", "Mesh" {{\nVersion: 232\n}}
}}
Connections: {{\nC: "OO",2,0\nC: "OO",1,2\n}}
""".encode()


class Step:
    """Collects the entities of a STEP file in millimetres."""

    def __init__(self):
        self.entities = []

    def add(self, entity):
        self.entities.append(entity)
        return f"#{len(self.entities)}"

    def triple(self, kind, values):
        return self.add(f"{kind}('',({','.join(f'{value:.9f}' for value in values)}))")

    def frame(self, origin, z_axis, x_axis):
        axes = f"{self.triple('DIRECTION', z_axis)},{self.triple('DIRECTION', x_axis)}"
        return self.add(f"AXIS2_PLACEMENT_3D('',{self.triple('CARTESIAN_POINT', origin)},{axes})")

    def product(self, name, shape):
        add = self.add
        application = add("APPLICATION_CONTEXT('')")
        field = add(f"PRODUCT_CONTEXT('',{application},'')")
        product = add(f"PRODUCT('{name}','{name}','',({field}))")
        formation = add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
        design = add(f"PRODUCT_DEFINITION_CONTEXT('',{application},'design')")
        definition = add(f"PRODUCT_DEFINITION('','',{formation},{design})")
        its_shape = add(f"PRODUCT_DEFINITION_SHAPE('','',{definition})")
        add(f"SHAPE_DEFINITION_REPRESENTATION({its_shape},{shape})")
        return definition

    def assembly(self, part, shape, origin, context, placements):
        """Place the part at each origin, z axis and x axis."""
        add = self.add
        frames = [self.frame(*placement) for placement in placements]
        whole_shape = add(f"SHAPE_REPRESENTATION('',({','.join(frames)}),{context})")
        whole = self.product("assembly", whole_shape)
        for index, frame in enumerate(frames):
            usage = add(f"NEXT_ASSEMBLY_USAGE_OCCURRENCE('{index}','','',{whole},{part},$)")
            usage = add(f"PRODUCT_DEFINITION_SHAPE('','',{usage})")
            transform = add(f"ITEM_DEFINED_TRANSFORMATION('','',{origin},{frame})")
            relation = add(
                f"(REPRESENTATION_RELATIONSHIP('','',{shape},{whole_shape}) "
                f"REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION({transform}) SHAPE_REPRESENTATION_RELATIONSHIP())"
            )
            add(f"CONTEXT_DEPENDENT_SHAPE_REPRESENTATION({relation},{usage})")

    def file(self, solid, representation, color=(1, 0, 0), prefix=".MILLI.", placements=()):
        add = self.add
        length = add(f"(LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT({prefix},.METRE.))")
        angle = add("(NAMED_UNIT(*) PLANE_ANGLE_UNIT() SI_UNIT($,.RADIAN.))")
        context = add(
            f"(GEOMETRIC_REPRESENTATION_CONTEXT(3) GLOBAL_UNIT_ASSIGNED_CONTEXT(({length},{angle})) "
            "REPRESENTATION_CONTEXT('',''))"
        )
        origin = self.frame([0, 0, 0], [0, 0, 1], [1, 0, 0])
        shape = add(f"{representation}('',({solid},{origin}),{context})")
        part = self.product("part", shape)
        if placements:
            self.assembly(part, shape, origin, context, placements)
        style = self.add(f"COLOUR_RGB('',{','.join(f'{value:.3f}' for value in color)})")
        for wrapper in (
            "FILL_AREA_STYLE_COLOUR('',{})",
            "FILL_AREA_STYLE('',({}))",
            "SURFACE_STYLE_FILL_AREA({})",
            "SURFACE_SIDE_STYLE('',({}))",
            "SURFACE_STYLE_USAGE(.BOTH.,{})",
            "PRESENTATION_STYLE_ASSIGNMENT(({}))",
            f"STYLED_ITEM('',({{}}),{solid})",
            f"MECHANICAL_DESIGN_GEOMETRIC_PRESENTATION_REPRESENTATION('',({{}}),{context})",
        ):
            style = add(wrapper.format(style))
        data = lines(f"#{number}={entity};" for number, entity in enumerate(self.entities, 1))
        header = "FILE_DESCRIPTION((''),'2;1');FILE_NAME('','',(''),(''),'','','');FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));"
        return f"ISO-10303-21;\nHEADER;\n{header}\nENDSEC;\nDATA;\n{data}ENDSEC;\nEND-ISO-10303-21;\n".encode()


def step(solid, **options):
    writer = Step()
    vertices = 1000 * solid.vertices
    points = [writer.triple("CARTESIAN_POINT", vertex) for vertex in vertices]
    faces = []
    for polygon in solid.polygons:
        corners = vertices[polygon]
        normal = np.cross(corners, np.roll(corners, -1, axis=0)).sum(axis=0)
        plane = writer.add(f"PLANE('',{writer.frame(corners[0], normal, corners[1] - corners[0])})")
        loop = writer.add(f"POLY_LOOP('',({','.join(points[index] for index in polygon)}))")
        bound = writer.add(f"FACE_OUTER_BOUND('',{loop},.T.)")
        faces.append(writer.add(f"FACE_SURFACE('',({bound}),{plane},.T.)"))
    shell = writer.add(f"CLOSED_SHELL('',({','.join(faces)}))")
    return writer.file(writer.add(f"FACETED_BREP('',{shell})"), "FACETED_BREP_SHAPE_REPRESENTATION", **options)


def step_sphere(radius, **options):
    writer = Step()
    surface = writer.add(f"SPHERICAL_SURFACE('',{writer.frame([0, 0, 0], [0, 0, 1], [1, 0, 0])},{radius:f})")
    pole = writer.add(f"VERTEX_POINT('',{writer.triple('CARTESIAN_POINT', [0, 0, -radius])})")
    loop = writer.add(f"VERTEX_LOOP('',{pole})")
    bound = writer.add(f"FACE_BOUND('',{loop},.T.)")
    face = writer.add(f"ADVANCED_FACE('',({bound}),{surface},.T.)")
    shell = writer.add(f"CLOSED_SHELL('',({face}))")
    return writer.file(writer.add(f"MANIFOLD_SOLID_BREP('',{shell})"), "ADVANCED_BREP_SHAPE_REPRESENTATION", **options)


def png(pixels, format="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(np.array(pixels, np.uint8)).save(file, format, **options)
    return file.getvalue()


class Gltf:
    """Collects a glTF document. It starts with one node, and one mesh with one `primitive`."""

    def __init__(self, vertices=None, triangles=None):
        self.buffer = b""
        self.primitive = {"attributes": {}}
        self.node = {"mesh": 0}
        self.json = {"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [self.node]}
        self.json["meshes"] = [{"primitives": [self.primitive]}]
        if vertices is not None:
            self.primitive["attributes"]["POSITION"] = self.accessor(vertices)
        if triangles is not None:
            self.primitive["indices"] = self.accessor(np.ravel(triangles), "u2")

    def add(self, section, item):
        self.json.setdefault(section, []).append(item)
        return len(self.json[section]) - 1

    def view(self, data):
        view = self.add("bufferViews", {"buffer": 0, "byteOffset": len(self.buffer), "byteLength": len(data)})
        self.buffer += data + bytes(-len(data) % 4)
        return view

    def accessor(self, values, dtype="f4", **keys):
        values = np.array(values, dtype).reshape(len(values), -1)
        kind = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}[values.shape[1]]
        component = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "f4": 5126}[dtype]
        described = {"bufferView": self.view(values.tobytes()), "componentType": component, "type": kind}
        return self.add("accessors", described | {"count": len(values)} | keys)

    def require(self, extension):
        self.add("extensionsUsed", extension)
        self.add("extensionsRequired", extension)

    def texture(self, picture, uv, sampler=None, use=None, **material):
        """Give the primitive a material with the bytes of a picture."""
        self.primitive["attributes"]["TEXCOORD_0"] = self.accessor(uv)
        image = self.add("images", {"bufferView": self.view(picture), "mimeType": "image/png"})
        texture = self.add("textures", {"source": image, "sampler": self.add("samplers", sampler or {})})
        pbr = {"baseColorTexture": {"index": texture} | (use or {})}
        self.primitive["material"] = self.add("materials", {"pbrMetallicRoughness": pbr} | material)

    def text(self):
        uri = "data:application/octet-stream;base64," + base64.b64encode(self.buffer).decode()
        return json.dumps(self.json | {"buffers": [{"byteLength": len(self.buffer), "uri": uri}]}).encode()

    def binary(self):
        text = json.dumps(self.json | {"buffers": [{"byteLength": len(self.buffer)}, {"byteLength": 10**6}]}).encode()
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text
        chunks += struct.pack("<I4s", len(self.buffer), b"BIN\0") + self.buffer
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def gltf(solid):
    """Below a mirroring node and a rotating one."""
    rotation = Rotation.from_rotvec([0.3, -1.1, 0.5])
    local = mirrored(replace(solid, vertices=rotation.inv().apply(solid.vertices - [0.1, 0.2, 0.3])))
    document = Gltf(local.vertices, local.triangles)
    document.node["matrix"] = np.diag([-1.0, 1, 1, 1]).ravel().tolist()
    parent = {"children": [0], "rotation": rotation.as_quat().tolist(), "translation": [0.1, 0.2, 0.3]}
    document.json["scenes"] = [{"nodes": [document.add("nodes", parent)]}]
    return document.text()


def glb_quantized(solid):
    document = Gltf(triangles=solid.triangles)
    document.require("KHR_mesh_quantization")
    padded = np.round(np.insert(solid.vertices, 3, 0, axis=1) / 0.15 * 32767)
    document.primitive["attributes"]["POSITION"] = document.accessor(padded, "i2", normalized=True, type="VEC3")
    document.json["bufferViews"][-1]["byteStride"] = 8
    document.node["scale"] = [0.15] * 3
    return document.binary()


def glb_draco(solid):
    document = Gltf(solid.vertices, solid.triangles)
    document.require("KHR_draco_mesh_compression")
    for accessor in document.json["accessors"]:
        del accessor["bufferView"]
    view = document.view(DracoPy.encode(solid.vertices, solid.triangles, quantization_bits=20))
    document.primitive["extensions"] = {
        "KHR_draco_mesh_compression": {"bufferView": view, "attributes": {"POSITION": 0}}
    }
    return document.binary()


def glb_meshopt(solid):
    document = Gltf(solid.vertices, solid.triangles)
    document.require("EXT_meshopt_compression")
    arrays = {"ATTRIBUTES": solid.vertices.astype("f4"), "TRIANGLES": solid.triangles.ravel().astype("u2")}
    for view, (mode, array) in zip(document.json["bufferViews"], arrays.items(), strict=False):
        packed = document.json["bufferViews"][document.view(meshopt.encode_gltf_buffer(array, mode))]
        layout = {"mode": mode, "count": len(array), "byteStride": array.nbytes // len(array)}
        view.update(buffer=1, extensions={"EXT_meshopt_compression": packed | layout})
    return document.binary()


def glb_instanced(solid):
    rotation = Rotation.from_rotvec([1.0, 0.2, -0.4])
    document = Gltf(rotation.inv().apply(solid.vertices / 2 - 0.1) / [1, 2, 3], solid.triangles)
    document.require("EXT_mesh_gpu_instancing")
    values = {"TRANSLATION": [0.1] * 3, "ROTATION": rotation.as_quat(), "SCALE": [1, 2, 3]}
    attributes = {name: document.accessor([value]) for name, value in values.items()}
    document.node.update(scale=[2, 2, 2], extensions={"EXT_mesh_gpu_instancing": {"attributes": attributes}})
    return document.binary()


WRITERS = {
    "binary.stl": stl_binary,
    "ascii.STL": stl_ascii,
    "polygons.obj": obj,
    "relative.obj": obj_relative,
    "polygons.off": off,
    "ascii.ply": ply_ascii,
    "big_endian.ply": ply_big_endian,
    "inches.dae": collada,
    "slicer.3mf": three_mf,
    "ascii.fbx": fbx,
    "faceted.step": step,
    "nested.gltf": gltf,
    "quantized.glb": glb_quantized,
    "draco.glb": glb_draco,
    "meshopt.glb": glb_meshopt,
    "instanced.glb": glb_instanced,
}
