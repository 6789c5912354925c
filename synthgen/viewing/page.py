"""What the self-contained HTML reports share."""

import base64
import re
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from synthgen.images import encoded

_WHOLE_PATH = re.compile(r"/|~\w*/|(\./)?\.\./|\w+://")
_FOLDERS_IN_PROSE = re.compile(r"""(?<=[\s'"(=])~?/(?:[^\s/]+/)+""")


def page(template: Path, **values: Any) -> str:
    """The template may extend page.html. Every value is escaped."""
    loader = jinja2.FileSystemLoader([template.parent, Path(__file__).parent])
    return jinja2.Environment(loader=loader, autoescape=True).get_template(template.name).render(**values)


def without_folders(data: Any) -> Any:
    """JSON data with each absolute path or URL cut to its last name. People share the reports."""
    if isinstance(data, dict):
        return {without_folders(key): without_folders(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [without_folders(value) for value in data]
    if not isinstance(data, str):
        return data
    if _WHOLE_PATH.match(data):
        return data.rstrip("/").rpartition("/")[2]
    return _FOLDERS_IN_PROSE.sub("", data)


def embedded(image: Image.Image, format: str = "JPEG") -> str:
    """A data URL."""
    data = encoded(image, format, quality=88, subsampling=0)
    return f"data:image/{format.lower()};base64,{base64.b64encode(data).decode()}"
