"""COLLADA, through Assimp. Its up axis is ignored, as in RViz."""

import io
from pathlib import Path

from lxml import etree

from synthgen.bodies.importers.assimp import import_scene
from synthgen.bodies.importers.isolation import run_isolated
from synthgen.bodies.importers.model import Model, TruncatedError, stated_unit


def load(path: Path, content: bytes) -> Model:
    """Import a .dae file."""
    document = _parse(content)
    unit = document.find("{*}asset/{*}unit")
    metres = 1.0 if unit is None else float(unit.get("meter", "1").replace(",", "."))
    scene = run_isolated(import_scene, content, "dae")
    return Model(scene.primitives, stated_unit(metres))


def _parse(content: bytes) -> etree._Element:
    parser = etree.XMLParser(huge_tree=True, resolve_entities=False)
    try:
        return etree.parse(io.BytesIO(content), parser).getroot()
    except etree.XMLSyntaxError as error:
        raise TruncatedError(f"it is not well-formed XML ({error.msg})") from None
