"""Compiles an MJCF file with MuJoCo, keeping only what is drawn, and records the files that it is made from."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.sax.saxutils import unescape

import mujoco

from synthgen.bodies.importers.model import MIN_VISIBLE_ALPHA
from synthgen.bodies.sources import record_file, record_xml
from synthgen.bodies.urdf_xml import read_xml_text
from synthgen.errors import InputError

_VISIBLE_GROUPS = (0, 1, 2)  # Those that MuJoCo's viewer shows at first.
_DEFAULT_RGBA = [0.5, 0.5, 0.5, 1.0]  # A geom with any other colour overrides its material's.
_SCENERY = (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_HFIELD)
_SKIPPED_OR_INCLUDED = re.compile(
    r"""<!--.*?-->|<(?:include|model)\s[^>]*?\bfile\s*=\s*(?P<quote>["'])(?P<file>.*?)(?P=quote)""", re.DOTALL
)


def compile_mjcf(path: Path, with_meshes: bool = True) -> tuple[Any, list[int]]:
    """Return the file's `MjModel`, and the ids of the geoms that show how it looks.

    Without meshes, those geoms are placeholders, and neither meshes nor textures are read.
    """
    try:
        spec = _read_spec(path)
        if with_meshes and (spec.flexes or spec.skins):
            raise InputError(f"{path}: has a <flex> or a <skin>, and only rigid geoms can be drawn.")
        visible = _visible_geoms(spec)
        _drop_dynamics(spec)
        _drop_unused_assets(spec, visible if with_meshes else [])
        model = spec.compile()
    except ValueError as error:
        message = " ".join(str(error).split())
        hint = ". Numbers take no decimal comma or unit, and have spaces between." if "bad format" in message else ""
        raise InputError(f"{path}: MuJoCo cannot compile it: {message}{hint}") from error
    if "\N{REPLACEMENT CHARACTER}" in model.names.decode(errors="replace"):
        raise InputError(f"{path}: a name is not in the file's encoding. Save it, and all that it includes, as UTF-8.")
    _record_sources(path, spec)
    return model, [geom.id for geom in visible]


def geom_rgba(own: Any, material: Any | None) -> list[float]:
    """Return the colour in which MuJoCo draws a geom, given its own `rgba` and that of its material, if it has one."""
    if material is None or list(own) != _DEFAULT_RGBA:
        return list(own)
    return list(material)


def _read_spec(path: Path) -> Any:
    """Parse a file from a copy in memory, since MuJoCo reads only UTF-8, and only from names that end in .xml."""
    copy = f"{path}.utf-8.xml"
    return mujoco.MjSpec.from_file(copy, include={copy: read_xml_text(path).encode()})


def _visible_geoms(spec: Any) -> list[Any]:
    """Return the geoms that MuJoCo's viewer shows, without the floor and without those that are for collisions."""
    material_rgba = {material.name: material.rgba for material in spec.materials}
    geoms = [geom for geom in spec.geoms if geom.type not in _SCENERY]
    geoms = [geom for geom in geoms if geom_rgba(geom.rgba, material_rgba.get(geom.material))[3] >= MIN_VISIBLE_ALPHA]
    geoms = [geom for geom in geoms if geom.group in _VISIBLE_GROUPS] or geoms

    # robosuite and converted URDFs leave their collision geoms in a group that shows. Such a group is known by having
    # only geoms that collide, mostly in bodies that also have some that do not.
    visual_only = [geom for geom in geoms if not geom.contype and not geom.conaffinity]
    bodies_with_visuals = {geom.parent for geom in visual_only}
    for group in {geom.group for geom in geoms} - {geom.group for geom in visual_only}:
        bodies = {geom.parent for geom in geoms if geom.group == group}
        if 2 * len(bodies & bodies_with_visuals) >= len(bodies):
            geoms = [geom for geom in geoms if geom.group != group]
    return geoms


def _drop_dynamics(spec: Any) -> None:
    """Keep masses and contacts from slowing the compiler or failing it, and keep it from merging bodies."""
    for element in [*spec.pairs, *spec.sensors, *spec.keys, *spec.tuples, *spec.skins]:
        spec.delete(element)
    for body in spec.bodies:
        compiler = body.compiler  # An attached model has its own.
        compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
        compiler.boundmass = 1.0
        compiler.boundinertia = 1.0
        compiler.balanceinertia = True
        compiler.fusestatic = False
        compiler.discardvisual = False
    for geom in spec.geoms:
        geom.contype = 0
        geom.conaffinity = 0
    for mesh in spec.meshes:
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # A flat or open mesh has no volume.
    spec.option.jacobian = mujoco.mjtJacobian.mjJAC_SPARSE  # A dense one drops the constraints that nothing moves.


def _drop_unused_assets(spec: Any, drawn: list[Any]) -> None:
    """Delete the meshes and the textures that the `drawn` geoms do not need, so that their files are not read."""
    for geom in set(spec.geoms) - set(drawn):
        geom.material = ""
        if geom.meshname or geom.hfieldname:
            geom.type = mujoco.mjtGeom.mjGEOM_SPHERE
            geom.size = [1, 0, 0]
            geom.meshname = ""
            geom.hfieldname = ""

    meshes = {geom.meshname for geom in drawn} | {getattr(site, "meshname", "") for site in spec.sites}
    unused = [mesh for mesh in spec.meshes if mesh.name not in meshes]
    materials = {geom.material for geom in drawn} | {mesh.material for mesh in spec.meshes if mesh.name in meshes}
    textures = set()
    for material in spec.materials:
        if material.name in materials:
            textures.update(material.textures)
        else:
            material.textures = [""] * len(material.textures)
    for light in spec.lights:
        light.texture = ""
    unused += [texture for texture in spec.textures if not texture.name or texture.name not in textures]
    for asset in [*unused, *spec.hfields]:
        spec.delete(asset)


def _record_sources(path: Path, spec: Any) -> None:
    """Record the file, those that it includes or attaches, and the meshes and textures that were read."""
    xml_files = [path]
    for file in xml_files:  # The list grows while it is walked.
        record_xml(file)
        for match in _SKIPPED_OR_INCLUDED.finditer(read_xml_text(file)):
            if match["file"]:
                found = _existing_files(unescape(match["file"]), [path.parent, file.parent])
                xml_files += [included for included in found if included not in xml_files]

    assets = [(mesh.compiler.meshdir, mesh.file) for mesh in spec.meshes]
    for texture in spec.textures:
        assets += [(texture.compiler.texturedir, name) for name in [texture.file, *texture.cubefiles]]
    for subfolder, name in assets:
        name = name.replace("\\", "/")
        if spec.strippath:
            name = Path(name).name
        for file in _existing_files(name, [xml_file.parent / subfolder for xml_file in xml_files]):
            record_file(file)


def _existing_files(name: str, folders: list[Path]) -> Iterator[Path]:
    """Yield the files that `name` can mean. MuJoCo does not say which it read, and nearly always there is one."""
    for file in dict.fromkeys((folder / name).resolve() for folder in folders):
        if file.is_file():
            yield file
