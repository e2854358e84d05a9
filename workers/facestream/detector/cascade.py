"""The detector's three steps, as the paper's systems combine them: scan, verify, merge."""

import math
from collections.abc import Iterator

import numpy as np

from facestream.detector import coarse, exhaustive
from facestream.detector.arbitration import (
    eliminate_overlaps,
    outside_larger,
    suppress_repeats,
    threshold_neighbours,
)
from facestream.detector.grey import SMALLEST_FACE_PX, Floats
from facestream.detector.model import COARSE, FIRST, JUDGE, SECOND, UNJUDGED, Model, Network
from facestream.detector.pyramid import Pyramid
from facestream.detector.settings import Method
from facestream.detector.spots import SCORE, SIDE, as_spots
from facestream.detector.verification import deliberate, look

#: Spots whose squares share this much of their union are one face, and only the best goes on.
REPEAT_OVERLAP = 0.5

#: Overlap skipping acts between waves of this many candidates, largest first.
_WAVE = 512
#: The paper's n for two ANDed networks that see every window.
_DENSE_MERGE_COUNT = 3
#: Boxes smaller than this share of the smallest face sought are mostly false.
_UNDERSIZE = 0.75


class Cascade:
    def __init__(self, method: Method, model: Model | None = None) -> None:
        self.method = method
        self.model = model or Model(method.model)
        #: Running totals of windows examined and passed.
        self.counts = {network.name: [0, 0] for network in (COARSE, FIRST, SECOND, JUDGE)}
        #: When a list, it receives each network's name and everything that it saw.
        self.trace: list[tuple[str, Floats]] | None = None
        self._guided = method.scan == "guided"
        self._merge_count = method.merge_count or (1 if self._guided else _DENSE_MERGE_COUNT)
        #: Whether the judge's word on one window makes a face, as it does when a track is followed.
        self.one_look_decides = self._guided and method.arbitration == "and" and self._merge_count == 1

    def detect(self, pyramid: Pyramid, min_face_px: float, threshold: float) -> Floats:
        return self.merge(self.verify(pyramid, self.scan(pyramid, min_face_px), min_face_px, threshold))

    def scales(self, width: int, height: int, min_face_px: float) -> list[float]:
        """The scale of each level of the pyramid that is scanned."""
        if self._guided:
            return list(coarse.level_scales(width, height, SMALLEST_FACE_PX / min_face_px, 2))
        return exhaustive.level_scales(width, height, min_face_px)

    def scan(self, pyramid: Pyramid, min_face_px: float, max_face_px: float = math.inf) -> Floats:
        """Candidates: peaks (`guided`), the centres of 10x10 regions (`region`), or one for each level.

        `guided` leaves out the levels whose faces are all larger than `max_face_px`.
        """
        scales = self.scales(pyramid.width, pyramid.height, min_face_px)
        if self.method.scan == "exhaustive":
            return as_spots(
                [(pyramid.width / 2, pyramid.height / 2, FIRST.face_px / scale, 0) for scale in scales]
            )
        gate = self.model.manifest.gates[COARSE.name]
        if self._guided:
            scales = [scale for scale in scales if scale * max_face_px >= SMALLEST_FACE_PX]
            spots, windows = coarse.find_peaks(self.model, pyramid, scales, gate)
        else:
            spots, windows = coarse.find_windows(self.model, pyramid, scales, gate, FIRST.face_px)
        self._record(COARSE, pyramid, windows, spots, gate)
        return spots

    def verify(
        self,
        pyramid: Pyramid,
        candidates: Floats,
        min_face_px: float,
        threshold: float,
        margin: float = 0,
        lenience: float = 0,
    ) -> Floats:
        """The windows that the networks accept with a logit of `threshold` or more, large faces first.

        Those up to `margin` short come too, and hide nothing. The judge also sees what misses the second
        verifier's gate by up to `lenience`.
        """
        accepted = faces = as_spots()
        for wave in self._waves(pyramid, candidates, min_face_px):
            wave = self._decide(pyramid, outside_larger(wave, faces), lenience)
            if not len(wave):
                continue
            wave = wave[wave[:, SCORE] >= threshold - margin]
            accepted = np.concatenate([accepted, wave])
            if self.method.overlap_skipping:
                # Only a face that would be reported by default hides others, whatever the threshold.
                confident = wave[wave[:, SCORE] >= max(threshold, 0)]
                # Where one window makes a face, each hides what its face would.
                places = confident if self._merge_count == 1 else self._places(confident)
                faces = np.concatenate([faces, places])
        if not len(accepted):
            return accepted
        return outside_larger(accepted[accepted[:, SIDE] >= _UNDERSIZE * min_face_px], faces)

    def merge(self, verdicts: Floats) -> Floats:
        """Faces, best first."""
        faces = self._places(verdicts)
        if len(faces) < 2:
            return faces
        if self.method.overlap_elimination:
            faces = eliminate_overlaps(faces)
        return faces[(-faces[:, SCORE]).argsort(kind="stable")]

    def look(self, network: Network, pyramid: Pyramid, spots: Floats) -> Floats:
        seen = look(self.model, network, pyramid, spots)
        self._record(network, pyramid, len(spots), seen, self.model.manifest.gates[network.name])
        return seen

    def judge(self, pyramid: Pyramid, spots: Floats, sure: float) -> Floats:
        """Final scores for the second verifier's spots. The judge sees those with a logit under `sure`."""
        (unsure,) = (spots[:, SCORE] < sure).nonzero()
        if 0 < len(unsure) == len(spots):
            return self._deliberate(pyramid, spots)
        final = spots.copy()
        final[:, SCORE] += self.model.manifest.offsets[UNJUDGED]
        if len(unsure):
            final[unsure] = self._deliberate(pyramid, spots[unsure])
        return final

    def _deliberate(self, pyramid: Pyramid, spots: Floats) -> Floats:
        seen = deliberate(self.model, pyramid, spots)
        seen[:, SCORE] += self.model.manifest.offsets[JUDGE.name]
        self._record(JUDGE, pyramid, len(seen), seen, 0)
        return seen

    def _waves(self, pyramid: Pyramid, candidates: Floats, min_face_px: float) -> Iterator[Floats]:
        candidates = candidates[(-candidates[:, SIDE]).argsort(kind="stable")]
        if self.method.scan == "exhaustive":
            for side in candidates[:, SIDE].tolist():
                yield from exhaustive.level_windows(pyramid.width, pyramid.height, side, min_face_px)
            return
        size = _WAVE if self._guided else _WAVE // 16
        for start in range(0, len(candidates), size):
            wave = candidates[start : start + size]
            yield wave if self._guided else exhaustive.region_windows(wave)

    def _decide(self, pyramid: Pyramid, spots: Floats, lenience: float) -> Floats:
        """Spots with the score that the arbitration rule gives them; some of those that fail are left out."""
        manifest, rule = self.model.manifest, self.method.arbitration
        if rule == "and" and self._guided:
            for network, slack in (FIRST, 0), (SECOND, lenience):
                spots = self.look(network, pyramid, spots)
                spots = spots[spots[:, SCORE] >= manifest.gates[network.name] - slack]
                if not len(spots):
                    return spots
                if self._merge_count == 1:
                    spots = suppress_repeats(spots, REPEAT_OVERLAP)
            return self.judge(pyramid, spots, manifest.sure)
        if rule == "and":
            agreed = self.look(FIRST, pyramid, spots)[:, SCORE] >= manifest.gates[FIRST.name]
            return self._alone(SECOND, pyramid, spots[agreed])
        answers = [self._alone(each, pyramid, spots) for each in (FIRST, SECOND) if rule in ("or", each.name)]
        return np.where(answers[0][:, SCORE, None] >= answers[-1][:, SCORE, None], answers[0], answers[-1])

    def _alone(self, network: Network, pyramid: Pyramid, spots: Floats) -> Floats:
        seen = self.look(network, pyramid, spots)
        manifest = self.model.manifest
        seen[:, SCORE] += manifest.offsets[network.name] + manifest.scan_offsets.get(self.method.scan, 0)
        return seen

    def _places(self, verdicts: Floats) -> Floats:
        return threshold_neighbours(verdicts, self.method.merge_distance, self._merge_count)

    def _record(self, network: Network, pyramid: Pyramid, examined: int, seen: Floats, gate: float) -> None:
        counts = self.counts[network.name]
        counts[0] += examined
        counts[1] += len((seen[:, SCORE] >= gate).nonzero()[0])
        if self.trace is not None:
            self.trace.append((network.name, seen + pyramid.origin))
