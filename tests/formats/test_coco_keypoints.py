"""The keypoints of a COCO export, as pycocotools reads and scores them."""

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from release import FIXTURES

from synthgen import Dataset
from synthgen.formats.coco import export_coco


@pytest.mark.filterwarnings("ignore:.*is incomplete")
def test_every_coco_category_has_as_many_keypoints_and_none_is_lost(tmp_path):
    export_coco(FIXTURES / "own_files", tmp_path, partial=True)
    coco = COCO(tmp_path / "annotations/instances_train.json")
    assert [len(category["keypoints"]) for category in coco.cats.values()] == [8, 8]
    for image_id, sample in zip(coco.imgs, Dataset(FIXTURES / "own_files", partial=True), strict=True):
        links = sample.label["objects"]["robot"]["links"]
        (robot,) = coco.loadAnns(coco.getAnnIds(image_id, catIds=1))
        points = dict(zip(coco.cats[1]["keypoints"], np.reshape(robot["keypoints"], (8, 3)), strict=True))
        assert len(links) < 8
        for name, link in links.items():
            u, v, state = link["keypoints"][0]
            assert points.pop(name) == pytest.approx([u + 0.5, v + 0.5, state] if state else [0, 0, 0], abs=1e-3)
        assert not np.any(list(points.values()))
    perfect = [
        {"score": 1} | {key: annotation[key] for key in ("image_id", "category_id", "keypoints")}
        for annotation in coco.anns.values()
    ]
    scores = COCOeval(coco, coco.loadRes(perfect), "keypoints")
    scores.params.kpt_oks_sigmas = np.full(8, 0.05)
    scores.evaluate()
    scores.accumulate()
    scores.summarize()
    assert scores.stats[0] == pytest.approx(1)
