"""Shows what a spec would render, without writing a dataset."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from synthgen.dataset.sample import Sample
from synthgen.errors import InputError
from synthgen.farm.stream import save_blend, start_rendering
from synthgen.outputs import PICTURE_FORMATS, check_output, check_picture, write_picture
from synthgen.spec.model import Spec
from synthgen.viewing import PREVIEW_PICTURE
from synthgen.viewing.opened_files import record_opened_files
from synthgen.viewing.sheet import contact_sheet

_MAX_QUICK_SCENES = 100  # For more, simplifying a heavy robot first saves time.


def preview_spec(
    spec: Spec,
    out: str | os.PathLike[str] = PREVIEW_PICTURE,
    *,
    n: int = 24,
    first: int = 0,
    labels: bool = True,
    seed: int = 0,
    passes: str | Iterable[str] = (),
    engine: str = "raster",
    device: str = "auto",
) -> None:
    """Write a contact sheet of `n` scenes from the index `first`, as `synthgen preview` does.

    If `out` ends in .blend, save the scene `first` as Cycles has it instead. The sheet never replaces a picture that
    the scenes use.
    """
    out = Path(out)
    if out.suffix.lower() == ".blend":
        check_output(out)
        save_blend(spec, first, out, seed, device)
        return
    if out.suffix.lower() not in PICTURE_FORMATS:
        raise InputError(f"--out {out}: the name must end in .png, .jpg, .webp or .blend.")
    if n < 1:
        raise InputError(f"A contact sheet needs at least one scene, not {n}.")

    check_picture(out, default_name=PREVIEW_PICTURE)
    scenes = range(first, first + n)
    quick_start = n <= _MAX_QUICK_SCENES
    rendering = start_rendering(spec, scenes, seed, passes, engine, device, quick_start=quick_start)
    with contextlib.ExitStack() as stack:
        with record_opened_files() as inputs:  # All of the spec's files are read to make the job.
            job, samples = stack.enter_context(rendering)
        check_picture(out, inputs, PREVIEW_PICTURE)
        sheet = contact_sheet(_shown_views(spec, samples, n), labels, job.world.mask_ids)
    write_picture(out, sheet, PREVIEW_PICTURE)


def _shown_views(spec: Spec, samples: Iterable[Sample], scene_count: int) -> Iterable[Sample]:
    """Return the samples for the sheet. Of the views that share a pile, only the first draw of the cameras is shown."""
    has_piles = any(thing.place.is_dropped for thing in spec.objects.values())
    if scene_count == 1 or not has_piles:
        return samples
    cameras_per_draw = spec.camera.count // spec.camera.views
    return (sample for sample in samples if sample.label["camera"]["id"] < cameras_per_draw)
