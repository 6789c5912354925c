"""An image pyramid without its largest levels, so that many huge photographs fit in memory."""

import cv2
import numpy as np

from synthgen.fitting.crops import Pyramid

_MOST_PIXELS = 8192 * 8192


class ReducedPyramid(Pyramid):
    """Keeps only the levels of up to 67 megapixels. Sizes and places stay in the pixels of the whole image."""

    def __init__(self, image: np.ndarray) -> None:
        size = np.array(image.shape[1::-1])
        self._shrunk = 1
        while image.shape[0] * image.shape[1] > _MOST_PIXELS:
            image = cv2.pyrDown(image)
            self._shrunk *= 2
        super().__init__(image)
        self.size = size

    def level(self, step: float) -> tuple[np.ndarray, int]:
        image, shrunk = super().level(step / self._shrunk)
        return image, shrunk * self._shrunk
