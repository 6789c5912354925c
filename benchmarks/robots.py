"""Previews every arm among other people's robots, loads their other models, and prints the tables.

    pip install --no-deps --target robots example-robot-data robosuite
    python benchmarks/robots.py robots "$SYNTHGEN_TEST_DATA/robots" --out runs/robots

Each arm begins with an empty cache. A second run goes on where the first stopped.
"""

import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import click
from PIL import Image, ImageDraw

from synthgen.bodies.anatomy import find_anatomy
from synthgen.bodies.models import load_model
from synthgen.errors import InputError
from synthgen.files import write_json

# The models that have an arm, by their names below. Humanoids, quadrupeds, drones, hands and toys are only loaded.
HAS_ARM = re.compile(
    r"/(ur\d+\w+|ur5e|panda\w*|xarm7\w*|so10\w+|kinova3?|jaco|iiwa|z1|b1-z1|anymal-kinova|spot_arm|sawyer\w*|baxter\w*"
    r"|pr2|tiago\w*|talos_left_arm|\w+_flying_arm_\d|TwoDofs|kuka_iiwa/model)\.(urdf|xml)$"
)
TASKS = ("coarse", "fine")
TILE_PX = 256  # Of a sheet, whose tiles are two pixels apart.
MONTAGE_TILES = 5  # Of each task.
MONTAGE_TILE_PX = 160
MONTAGE_ROWS = 10

Result = dict[str, Any]


def find_models(folders: list[Path]) -> dict[str, Path]:
    """Return every URDF, and the MJCF of each robot, by a name that begins with its source."""
    models = {}
    for folder in folders:
        mjcf = [*folder.rglob("robots/*/robot.xml"), *folder.rglob("so101_*.xml")]
        for path in sorted([*folder.rglob("*.urdf"), *mjcf]):
            if "example-robot-data" in path.parts:
                name = f"example-robot-data/{path.name}"
                if name in models:
                    name = f"example-robot-data/{path.parts[-3]}/{path.name}"
            elif "robosuite" in path.parts:
                name = f"robosuite/{path.parent.name}.xml" if path.suffix == ".xml" else f"robosuite/{path.name}"
            else:
                name = f"test-data/{path.relative_to(folder).parts[0]}/{path.name}"
            models[name] = path.absolute()
    return models


def sheet_path(out: Path, name: str, task: str) -> Path:
    """Return where a model's sheet for one task is kept."""
    return out / "sheets" / f"{name.replace('/', '-')}-{task}.jpg"


def children_cpu_seconds() -> float:
    """Return the CPU time of all child processes that have ended, with their own children's."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def preview(model: Path, task: str, sheet: Path, cache: str) -> Result:
    """Run `synthgen preview` as a user would, and return what it said and how long it took."""
    sheet.unlink(missing_ok=True)
    command = [sys.executable, "-m", "synthgen", "preview", "--task", task, "--robot", str(model), "--out", str(sheet)]
    cpu_before = children_cpu_seconds()
    start = time.monotonic()
    finished = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"SYNTHGEN_CACHE": cache})
    return {
        "ok": finished.returncode == 0,
        "said": finished.stderr,
        "wall_s": time.monotonic() - start,
        "cpu_s": children_cpu_seconds() - cpu_before,
    }


def preview_tasks(name: str, model: Path, out: Path, keep_textures: bool) -> dict[str, Result]:
    """Preview each task in turn, beginning with a cache that is empty, or that holds an earlier arm's textures."""
    kept = out / "textures"
    has_textures = keep_textures and kept.exists()
    with tempfile.TemporaryDirectory() as cache:
        textures = Path(cache, "patterns")
        if has_textures:
            shutil.copytree(kept, textures)
        results = {task: preview(model, task, sheet_path(out, name, task), cache) for task in TASKS}
        if keep_textures and textures.exists():
            shutil.copytree(textures, kept, dirs_exist_ok=True)
    results["coarse"]["had_textures"] = has_textures
    return results


def load(model: Path) -> Result:
    """Load a model and recognise its parts, and return whether that worked."""
    try:
        with warnings.catch_warnings(action="ignore"):
            find_anatomy(load_model(model))
    except InputError as error:
        return {"ok": False, "said": f"Error: {error}"}
    return {"ok": True, "said": ""}


def outcome(result: Result) -> str:
    """Return a table's cell for one run."""
    if not result["ok"]:
        return "cannot point down" if "cannot point down" in result["said"] else "refused"
    redrawn = re.search(r"(\d+%) of scenes must be drawn again", result["said"])
    return f"yes, {redrawn[1]} redrawn" if redrawn else "yes"


def chosen_hand(said: str) -> tuple[str, str]:
    """Return the tool, and its link and axis, from what `preview` printed."""
    match = re.search(r"Tool: (.+?), on the link (\S+), pointing along its (\S+) axis", said)
    if not match:
        return "", ""
    tool = re.sub(r"its own gripper \((.+)\)", r"own: \1", match[1])
    return tool.removeprefix("the built-in ").removesuffix(" of its size"), f"`{match[2]}`, {match[3]}"


def print_tables(results: dict[str, dict[str, Result]]) -> None:
    """Print the table of the arms, the counts, and the message of everything that failed."""
    arms = {name: result for name, result in results.items() if "coarse" in result}
    click.echo("| Model | Tool | Link, axis | `coarse` | `fine` | CPU s | Wall s |")
    click.echo("| --- | --- | --- | --- | --- | ---: | ---: |")
    for name, result in arms.items():
        coarse = result["coarse"]
        cells = [name, *chosen_hand(coarse["said"]), outcome(coarse), outcome(result["fine"])]
        mark = "†" if coarse.get("had_textures") else ""
        click.echo(f"| {' | '.join(cells)} | {coarse['cpu_s']:.1f}{mark} | {coarse['wall_s']:.1f}{mark} |")
    click.echo("\n† The textures were in the cache.\n")
    for step in (*TASKS, "load"):
        passed = [result[step]["ok"] for result in results.values() if step in result]
        click.echo(f"{step}: {sum(passed)} of {len(passed)}")
    for name, result in results.items():
        for step, run in result.items():
            if not run["ok"]:
                click.echo(f"\n{name}, {step}: {run['said'][run['said'].find('Error: ') :].strip()}")


def write_montages(out: Path, names: list[str]) -> None:
    """Write pictures with a row for each arm, which holds the first tiles of its sheets."""
    strip_size = (MONTAGE_TILES * MONTAGE_TILE_PX, MONTAGE_TILE_PX)
    for first in range(0, len(names), MONTAGE_ROWS):
        rows = names[first : first + MONTAGE_ROWS]
        montage = Image.new("RGB", (len(TASKS) * strip_size[0], len(rows) * MONTAGE_TILE_PX), "white")
        for row, name in enumerate(rows):
            for column, task in enumerate(TASKS):
                if sheet_path(out, name, task).exists():
                    strip = Image.open(sheet_path(out, name, task)).crop((0, 0, MONTAGE_TILES * (TILE_PX + 2), TILE_PX))
                    montage.paste(strip.resize(strip_size), (column * strip_size[0], row * MONTAGE_TILE_PX))
            ImageDraw.Draw(montage).text((2, row * MONTAGE_TILE_PX), name, "white", stroke_width=2, stroke_fill="black")
        montage.save(out / f"montage-{first // MONTAGE_ROWS}.png")


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="runs/robots", show_default=True)
@click.option("--only", default="", metavar="REGEX", help="Run only the models whose names match.")
@click.option("--again", is_flag=True, help="Run them even if they have a result.")
@click.option("--keep-textures", is_flag=True, help="Paint the textures, which no robot changes, only once.")
def main(folders: tuple[Path, ...], out: Path, only: str, again: bool, keep_textures: bool) -> None:
    """Run what has no result yet, and print the tables of all results."""
    (out / "sheets").mkdir(parents=True, exist_ok=True)
    results_file = out / "results.json"
    results = json.loads(results_file.read_text()) if results_file.exists() else {}
    for name, model in find_models(list(folders)).items():
        if not re.search(only, name) or (name in results and not again):
            continue
        click.echo(name, err=True)
        if HAS_ARM.search(name):
            results[name] = preview_tasks(name, model, out, keep_textures)
        else:
            results[name] = {"load": load(model)}
        write_json(results_file, results)
    results = dict(sorted(results.items()))
    write_montages(out, [name for name in results if "coarse" in results[name]])
    print_tables(results)


if __name__ == "__main__":
    main()
