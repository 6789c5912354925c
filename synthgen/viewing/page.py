"""What the self-contained HTML reports share."""

import base64
import re
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from synthgen.images import encode_image

_PATH_START = re.compile(r"/|~\w*/|(\./)?\.\./|\w+://")  # Of an absolute path, one through a parent folder, or a URL.
_FOLDERS_IN_PROSE = re.compile(r"""(?<=[\s'"(=])~?/(?:[^\s/]+/)+""")  # The `/a/b/` in `made from /a/b/c.urdf`.
_JPEG_QUALITY = 88  # It trades the page's size against artefacts around the thin lines of the labels.


def render_page(template: Path, **values: Any) -> str:
    """Return the HTML of a Jinja template, which may extend page.html. Every value is escaped."""
    loader = jinja2.FileSystemLoader([template.parent, Path(__file__).parent])
    environment = jinja2.Environment(loader=loader, autoescape=True)
    return environment.get_template(template.name).render(**values)


def without_folders(data: Any) -> Any:
    """Return JSON data with each absolute path or URL cut to its last name, since people share the reports."""
    if isinstance(data, dict):
        return {without_folders(key): without_folders(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [without_folders(value) for value in data]
    if not isinstance(data, str):
        return data
    if _PATH_START.match(data):
        return last_name(data)
    return _FOLDERS_IN_PROSE.sub("", data)


def last_name(location: str) -> str:
    """Return the name of the file or folder that a path or a URL ends in."""
    return location.rstrip("/").rpartition("/")[2]


def data_url(image: Image.Image, format: str = "JPEG") -> str:
    """Return a URL that holds the whole image, for the `src` of an `img`."""
    data = encode_image(image, format, quality=_JPEG_QUALITY, subsampling=0)
    return f"data:image/{format.lower()};base64,{base64.b64encode(data).decode()}"
