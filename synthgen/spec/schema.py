"""The JSON Schema that editors check and complete presets with."""

import json
from typing import Any

from synthgen.files import SHIPPED
from synthgen.spec.model import Spec


def schema_text() -> str:
    """The schema, widened by the shorthands that the loader accepts."""
    schema = _loosened(Spec.model_json_schema())
    top, sections = schema["properties"], schema["$defs"]
    names = {"type": ["string", "array"], "items": {"type": "string"}}
    top["extends"] = sections["SceneFile"]["properties"]["extends"] = names | {"description": "Files to start from."}
    _also(top, "scene", {"type": "string"})
    _also(sections["Thing"]["properties"], "size_mm", {"$ref": "#/$defs/Number"})
    for section, key in (("Thing", "symmetry"), ("Camera", "calibrated")):
        _also(sections[section]["properties"], key, sections[section]["properties"][key]["items"])
    for properties, key in (
        (top, "randomizers"),
        (sections["Thing"]["properties"], "shape"),
        (sections["Thing"]["properties"], "bop_id"),
        (sections["Labels"]["properties"], "extras"),
        (sections["Labels"]["properties"], "passes"),
        (sections["Keep"]["properties"], "in_frame"),
        (sections["Keep"]["properties"], "visible"),
    ):
        _also(properties, key, properties[key]["items"])
    for key in ("objects", "distractors", "materials", "lights"):
        _also(top[key], "additionalProperties", {"type": "null"})
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema, indent=1) + "\n"


def _also(parent: dict[str, Any], key: str, alternative: dict[str, Any]) -> None:
    description = {"description": parent[key].pop("description")} if "description" in parent[key] else {}
    parent[key] = {"anyOf": [parent[key], alternative]} | description


def _loosened(node: Any) -> Any:
    """Without `required`, since a preset that extends another may leave out any key."""
    if isinstance(node, dict):
        return {k: _loosened(v) for k, v in node.items() if k not in ("required", "title", "default")}
    return [_loosened(item) for item in node] if isinstance(node, list) else node


if __name__ == "__main__":
    (SHIPPED / "configs/schema.json").write_text(schema_text())
