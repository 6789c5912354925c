"""One possible copy of an object, whose pose gets better with each close-up of it."""

import numpy as np

from synthgen.fitting.crops import ImagePyramid
from synthgen.methods.rigid.card import RigidCard
from synthgen.methods.rigid.close_up import Agreement, CloseUp, Matches
from synthgen.methods.rigid.detection import Detection
from synthgen.methods.rigid.match_fit import fit_pose, pose_hypotheses
from synthgen.methods.rigid.pose_fit import PoseFit, change_between
from synthgen.methods.rigid.rivals import merit, rank_rivals
from synthgen.methods.rigid.windows import bounding_circle, close_up_crop
from synthgen.training.inference import RunGraph

_HYPOTHESES = 2  # That are refined, for each close-up.
# The angle and the zoom of each close-up. The network's errors differ between them, and so partly cancel.
_VIEWS = ((0.0, 1.0), (0.25, 0.95), (-0.25, 1.05))


class Candidate:
    """`fits` has the rival poses, the best first. It is empty if no pose fits."""

    def __init__(
        self, card: RigidCard, run: RunGraph, image: ImagePyramid, K: np.ndarray, detection: Detection
    ) -> None:
        self.detection = detection
        self.object = card.objects[detection.class_index]
        self.fits: list[PoseFit] = []
        self._side = card.settings.side
        self._run = run
        self._image = image
        self._K = K
        self._close_ups: list[CloseUp] = []
        self._own_fits: list[list[PoseFit]] = []  # For each close-up, the poses that fit it alone.

    @property
    def close_up_count(self) -> int:
        return len(self._close_ups)

    def add_close_up(self) -> None:
        """Take one more close-up, around the pose so far."""
        centre = self.detection.centre
        size = self.detection.size
        if self._close_ups:
            centre = self._close_ups[-1].voted_centre
            size = self._close_ups[-1].voted_size
        if self.fits:
            fitted_centre, fitted_size = bounding_circle(self.object, self.fits[0].camera_from_object, self._K)
            centre = (centre + fitted_centre) / 2
            size = np.sqrt(size * fitted_size)
        angle, zoom = _VIEWS[len(self._close_ups)]
        crop = close_up_crop(centre, size / zoom, self._side, angle)
        close_up = CloseUp(self._run, self._image, crop, self.object, self.detection.class_index)

        fits = []
        for start in pose_hypotheses(self.object, close_up.matches, self._K, size, _HYPOTHESES):
            pose, information = fit_pose(self.object, close_up.matches, self._K, start)
            evidence = self._evidence([close_up], [close_up.compare(pose, self._K)], pose)
            fits.append(PoseFit(self.object, pose, information, close_up.visible, evidence))
        self._close_ups.append(close_up)
        self._own_fits.append(sorted(fits, key=merit, reverse=True))
        self.fits = self._own_fits[-1] or self.fits

    def pool(self, count: int) -> None:
        """Fit up to `count` rival poses to all close-ups together."""
        usable = [index for index, fits in enumerate(self._own_fits) if fits]
        if len(usable) < 2:
            return
        starts = rank_rivals([fit for fits in self._own_fits for fit in fits], count)
        self.fits = rank_rivals([self._fit_all(usable, start.camera_from_object) for start in starts], count)

    def _fit_all(self, usable: list[int], start: np.ndarray) -> PoseFit:
        obj = self.object
        close_ups = [self._close_ups[index] for index in usable]
        own_poses = np.array([self._own_fits[index][0].camera_from_object for index in usable])
        # Each close-up may have chosen another of the poses that look the same.
        symmetries, _ = obj.nearest_symmetries(start, own_poses[:, :3, :3])
        moved = [each.matches.moved(symmetry) for each, symmetry in zip(close_ups, symmetries, strict=True)]
        pose, information = fit_pose(obj, Matches(*map(np.concatenate, zip(*moved, strict=True))), self._K, start)

        equivalents = pose @ symmetries
        agreements = [each.compare(same, self._K) for each, same in zip(close_ups, equivalents, strict=True)]
        changes = np.array([change_between(a, b, obj.centre) for a, b in zip(equivalents, own_poses, strict=True)])
        evidence = self._evidence(close_ups, agreements, pose)
        evidence["angle_spread"] = float(np.linalg.norm(changes[:, :3], axis=1).mean())
        return PoseFit(obj, pose, information, close_ups[1].visible, evidence)

    def _evidence(self, close_ups: list[CloseUp], agreements: list[Agreement], pose: np.ndarray) -> dict[str, float]:
        _, size = bounding_circle(self.object, pose, self._K)
        evidence = dict(zip(Agreement._fields, np.mean(agreements, axis=0).tolist(), strict=True))
        evidence["support"] = self.detection.support / evidence["area"]
        evidence["class_probability"] = float(np.mean([each.class_probability for each in close_ups]))
        evidence["mask_probability"] = float(np.mean([each.matches.weights.mean() for each in close_ups]))
        evidence["size_error"] = float(np.mean([np.log(each.voted_size / size) for each in close_ups]))
        return evidence
