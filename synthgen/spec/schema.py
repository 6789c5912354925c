"""The JSON Schema that editors check and complete presets with."""

import json
from typing import Any

from synthgen.files import SHIPPED_ROOT
from synthgen.spec.model import Spec

# A preset that extends another may leave out any key, so nothing is required, and a default would mislead.
_DROPPED_KEYWORDS = ("required", "title", "default")
# The lists that may be typed as their single item, by section and key.
_LISTS_OF_ONE = (
    ("Thing", "symmetry"),
    ("Thing", "shape"),
    ("Thing", "bop_id"),
    ("Camera", "calibrated"),
    ("Camera", "rig"),
    ("Labels", "extras"),
    ("Labels", "passes"),
    ("Keep", "in_frame"),
    ("Keep", "visible"),
)
_REMOVABLE_ENTRIES = ("objects", "distractors", "materials", "lights")  # In these, `name: null` removes an entry.


def schema_text() -> str:
    """Return the schema as JSON text, widened by the shorthands that the loader accepts."""
    schema = _drop_keywords(Spec.model_json_schema())
    top_level = schema["properties"]
    sections = {name: definition["properties"] for name, definition in schema["$defs"].items()}

    extends = {"type": ["string", "array"], "items": {"type": "string"}, "description": "Files to start from."}
    top_level["extends"] = extends
    sections["SceneFile"]["extends"] = extends
    _allow_also(top_level, "scene", {"type": "string"})
    _allow_also(top_level, "randomizers", top_level["randomizers"]["items"])
    _allow_also(sections["Thing"], "size_mm", {"$ref": "#/$defs/Number"})
    for section, key in _LISTS_OF_ONE:
        _allow_also(sections[section], key, sections[section][key]["items"])
    for key in _REMOVABLE_ENTRIES:
        _allow_also(top_level[key], "additionalProperties", {"type": "null"})
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema, indent=1) + "\n"


def _allow_also(parent: dict[str, Any], key: str, alternative: dict[str, Any]) -> None:
    """Widen the schema `parent[key]` to accept `alternative` too. Its description stays outermost, for editors."""
    original = parent[key]
    parent[key] = {"anyOf": [original, alternative]}
    if "description" in original:
        parent[key]["description"] = original.pop("description")


def _drop_keywords(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _drop_keywords(value) for key, value in node.items() if key not in _DROPPED_KEYWORDS}
    if isinstance(node, list):
        return [_drop_keywords(item) for item in node]
    return node


if __name__ == "__main__":
    (SHIPPED_ROOT / "configs/schema.json").write_text(schema_text())
