"""What `synthgen score` does: it scores anybody's estimates from their files, without PyTorch."""

import os
from pathlib import Path

from synthgen.evaluate.bop.splits import list_splits
from synthgen.evaluate.result import Scores
from synthgen.files import write_json
from synthgen.methods.interface import File
from synthgen.outputs import clear_json


def score_poses(
    estimates: File,
    truth: File,
    *,
    split: str | None = None,
    part_models: File | None = None,
    robot: File | None = None,
    json_file: File | None = None,
) -> Scores:
    """Score a BOP results file, or info files of the Articulated Object Challenge, as `synthgen score` does."""
    if json_file:
        clear_json(json_file, [file for file in (estimates, truth, part_models, robot) if file])
    if _are_bop_results(Path(estimates), Path(truth)):
        scores = _score_bop(Path(estimates), Path(truth), split)
    else:
        scores = _score_articulated(Path(estimates), os.fspath(truth), split, part_models, robot)
    if json_file:
        write_json(Path(json_file), scores.data)
    return scores


def _are_bop_results(estimates: Path, truth: Path) -> bool:
    """Whether the estimates are a CSV file, or any file that is to be scored against a BOP dataset."""
    if estimates.suffix.lower() == ".csv":
        return True
    return not estimates.is_dir() and bool(list_splits(truth))


def _score_bop(results: Path, dataset: Path, split: str | None) -> Scores:
    from synthgen.evaluate.bop import recall

    summary = recall.score_results(results, dataset, split)
    return Scores(summary, str(recall.recall_table(summary)))


def _score_articulated(
    estimates: Path, truth: str, split: str | None, part_models: File | None, robot: File | None
) -> Scores:
    from synthgen.evaluate.articulated.criteria import score_estimates
    from synthgen.evaluate.articulated.tables import criteria_table
    from synthgen.formats.challenge import read_infos
    from synthgen.formats.sequence_reader import read_sequences

    infos = read_infos(estimates)
    sequences = read_sequences(
        truth,
        robot=Path(robot) if robot else None,
        split=split,
        models=Path(part_models) if part_models else None,
    )
    summary = score_estimates(sequences, infos)
    return Scores(summary, str(criteria_table(summary, "Images in which every part is right")))
