"""The scores of rigid objects as tables and sentences."""

from typing import Any

from synthgen.evaluate.bop.recall import MEASURES, recall_table
from synthgen.evaluate.rigid.matching import RECALLS
from synthgen.evaluate.rigid.scores import HIGH_CONFIDENCE, VISIBILITY_ROWS, WELL_VISIBLE
from synthgen.evaluate.table import TextTable, describe_models


def score_tables(summary: dict[str, Any]) -> list[TextTable]:
    """Return the recalls and the shares that are placed, or nothing for a split without true poses."""
    if "placed" not in summary:
        return []
    recalls = _class_table(summary) if "classes" in summary else recall_table(summary)
    return [recalls, _visibility_table(summary)]


def summary_sentences(summary: dict[str, Any]) -> list[str]:
    """Return what was run on what, and how far the confidence can be trusted."""
    sentences = describe_models(summary["models"])
    images = "1 image" if summary["images"] == 1 else f"{summary['images']:,} images"
    sentences.append(
        f"{images} of {summary['split']}, {_describe_depth(summary)}, at a median of {summary['seconds']:.2f} s each."
    )
    if summary["given_counts"]:
        sentences.append("The model was told how many copies of which objects to find, as in BOP's localization task.")
    if "placed" not in summary:
        return [*sentences, f"The split {summary['split']} has no true poses, so nothing is scored."]
    sentences.append(f"False detections: {summary['false_detections']:,} of {len(summary['answers']):,} answers.")
    confident = summary["confident"]
    if not confident["count"]:
        return [*sentences, f"No answer has a confidence over {HIGH_CONFIDENCE}."]
    outcome = f"{confident['right']:,} of {confident['count']:,} ({confident['share']:.1%})"
    return [*sentences, f"Right, of the answers with a confidence over {HIGH_CONFIDENCE}: {outcome}."]


def _describe_depth(summary: dict[str, Any]) -> str:
    if summary["images_with_depth"] == summary["images"]:
        return "with depth"
    return f"{summary['images_with_depth']:,} of them with depth" if summary["images_with_depth"] else "without depth"


def _class_table(summary: dict[str, Any]) -> TextTable:
    rows = []
    for name, scores in [("all", summary), *summary["classes"].items()]:
        recalls = [_format(scores[key], ".3f") for key in RECALLS]
        shares = [_format(scores["placed"][key]["share"], ".1%") for key in ("all", WELL_VISIBLE)]
        rows.append([name, *recalls, *shares, f"{scores['targets']:,}", f"{scores['false_detections']:,}"])
    header = ["", *(MEASURES[key] for key in RECALLS), "placed", "if 70% visible", "targets", "false"]
    return TextTable(f"Recall on {summary['split']}, of the copies that are at least 10% visible", header, rows)


def _visibility_table(summary: dict[str, Any]) -> TextTable:
    rows = []
    for key, (title, _, _) in VISIBILITY_ROWS.items():
        placed = summary["placed"][key]
        rows.append([title, _format(placed["share"], ".1%"), f"{placed['count']:,}"])
    return TextTable("Placed within a tenth of the diameter (MSSD)", ["", "placed", "targets"], rows)


def _format(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
