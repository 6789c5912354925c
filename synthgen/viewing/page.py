"""What the self-contained HTML reports share."""

import base64
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from synthgen.images import encoded


def page(template: Path, **values: Any) -> str:
    """The template may extend page.html. Every value is escaped."""
    loader = jinja2.FileSystemLoader([template.parent, Path(__file__).parent])
    return jinja2.Environment(loader=loader, autoescape=True).get_template(template.name).render(**values)


def embedded(image: Image.Image, format: str = "JPEG") -> str:
    """A data URL."""
    data = encoded(image, format, quality=88, subsampling=0)
    return f"data:image/{format.lower()};base64,{base64.b64encode(data).decode()}"
