"""Gathers all the textures that a spec's materials draw from into one library."""

from pathlib import Path

from synthgen.sampling import pictures
from synthgen.sampling.pictures import Pictures
from synthgen.spec.looks import USUAL_SURFACES, Material
from synthgen.spec.model import Spec

_MAX_FAMILY_TEXTURES = 40  # For a material with families of its own. More take longer to paint, and more memory.


def section_of(spec: Spec, material: Material) -> str:
    """Return the name of the library's section that a material draws from. That of `textures` is empty."""
    if material.folder:
        return f"folder {material.folder}"
    if material.families and not spec.textures.folder:
        return f"families {material.families}"
    return ""


def load_textures(spec: Spec) -> Pictures:
    """Return the spec's `textures`, followed by those that only some materials use."""
    textures = spec.textures
    if textures.folder:
        library = pictures.textures_from(Path(textures.folder))
    else:
        library = pictures.generated_textures(textures.seed, textures.count, textures.families)

    surfaces: set[str] = set()
    for name in sorted(spec.materials):
        material = spec.material(name)
        for finish in material.finish:
            surfaces.update(material.surface or USUAL_SURFACES[finish])
        section = section_of(spec, material)
        if not section or section in library.sections:
            continue
        if material.folder:
            library = library.extended(section, pictures.textures_from(Path(material.folder)))
        elif material.families:
            count = min(textures.count, _MAX_FAMILY_TEXTURES)
            library = library.extended(section, pictures.generated_textures(textures.seed, count, material.families))
    for surface in sorted(surfaces):
        library = library.extended(f"surface {surface}", pictures.microstructures(surface))
    return library
