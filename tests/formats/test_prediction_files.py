"""Files of predictions, as programs and spreadsheets save them."""

import math

import numpy as np
import pytest

from synthgen.errors import InputError
from synthgen.formats.predictions import read_predictions


def predictions(folder, text, has_angle=True):
    (folder / "answers.csv").write_text(text, encoding="utf-8")
    return read_predictions(folder / "answers.csv", has_angle)


@pytest.mark.parametrize(
    "text",
    [
        "scene,x,y,angle_deg\n7,0.3125,-0.04,90",
        "Scene ID,X (mm),Y [cm],Yaw (°)\n7,312.5,-4,90",
        "scene,pred_x,pred_y,heading_rad,confidence\n7,0.3125,-0.04,1.570796,0.9",
        "scene,x,y,theta,angle\n7,0.3125,-0.04,1.570796,3",
        "scene;x;y;theta\n7;0,3125;-0,04;1,570796",
        "sep=;\nMy run;;;\n\nscene;x_mm;y_mm;theta_deg\n7;312,500;\N{MINUS SIGN}40,0;9,0E+01",
        'scene,x,y,theta\n7,"0,3125","-0,04","1,570796"',
        "scene\tx\ty\ttheta\n7\t0,3125\t-0,04\t1,570796",
        "# scene,x,y,theta\n7.000,0.3125,-0.04,1.570796",
    ],
)
def test_a_prediction_reads_the_same_however_it_was_saved(tmp_path, text):
    answers = predictions(tmp_path, text)
    assert list(answers) == [(7, None)]
    assert answers[7, None][:3] == pytest.approx([0.3125, -0.04, math.pi / 2], abs=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scene,x,y,twist\n0,0.1,0.2,1", "twist is known as the angle"),
        ("scene,x,y,angle_grad\n0,0.1,0.2,1", "angle_grad is known as the angle"),
        ("scene,x,y,yaw,heading\n0,0.1,0.2,1,1", "once each"),
        ("scene,x_in,y_in,theta\n0,1,2,1", "expected the columns"),
        ("scene,x,y,angle\n0,0.1,0.2,95", "theta_deg"),
        ("scene,x,y,theta\n0,0.1,200,1", "y_mm"),
        ("scene;x_mm;y_mm;theta\n0;1,234;20;1", "answers.csv:2: x_mm is '1,234', which could mean 1234 or"),
        ("scene;x_mm;y_mm;theta\n0;1.234;20,5;1", "'1.234', which could mean"),
        ("scene,x,y,theta\n0,0_1,0,1", "not a number"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        predictions(tmp_path, text)


def test_positions_alone_are_scored_but_not_silently(tmp_path):
    with pytest.warns(UserWarning, match="gives no theta"):
        assert np.isnan(predictions(tmp_path, "scene,x,y\n0,0.1,0.2")[0, None][2])
    with pytest.warns(UserWarning, match="gives no theta"):
        assert np.isnan(predictions(tmp_path, "scene,x,y,theta,score\n0,0.1,0.2,#N/A,1")[0, None][2])
    assert predictions(tmp_path, "scene,x,y,score\n0,0.1,0.2,1", has_angle=False)[0, None][:2] == [0.1, 0.2]
