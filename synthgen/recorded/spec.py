"""The spec in a dataset's manifest."""

from pathlib import Path

from synthgen.bodies.urdf_xml import runs_code
from synthgen.dataset.layout import MANIFEST
from synthgen.dataset.manifest import read_manifest
from synthgen.dataset.store import Store
from synthgen.errors import InputError
from synthgen.files import SHIPPED_ROOT
from synthgen.spec.load import validate
from synthgen.spec.model import Spec


def recorded_spec(store: Store, run_code: bool) -> Spec:
    """Load a dataset's spec. A dataset may come from anyone, so the code that it names needs consent."""
    tree = read_manifest(store)["spec"]
    for object_spec in (tree["objects"] | tree["distractors"]).values():
        object_spec["shape"] = [resolve_shipped_mesh(shape) for shape in object_spec["shape"]]
    spec = validate(tree, f"{store}/{MANIFEST}")
    names = (spec.scene.robot.model, spec.scene.robot.nominal, spec.scene.tool.model)
    models = [name for name in names if name and Path(name).is_absolute()]
    xacros = [model for model in models if runs_code(Path(model))]
    code = [*spec.randomizers, *xacros]
    if code and not run_code:
        raise InputError(f"This dataset was made by running {', '.join(code)}. If you trust that, add --run-code.")
    return spec


def resolve_shipped_mesh(shape: str) -> str:
    """Return the path of a shipped mesh in this installation, and any other shape unchanged.

    A manifest names a shipped mesh by its path in the installation that began the dataset, which may be gone.
    """
    if Path(shape).is_file():
        return shape
    _, separator, below_assets = shape.rpartition("/assets/")
    shipped = SHIPPED_ROOT / "assets" / below_assets
    return str(shipped) if separator and shipped.is_file() else shape
