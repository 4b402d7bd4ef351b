"""Generated people on the floor, of whom the real recordings have few."""

import numpy as np

from motiondb.body.skeleton import unit_vectors as unit
from tools.up_axis.augment import FRAMES, turned

# How common a posture is; its roll in degrees (0 is face up); and the range of heights, in metres,
# of its lower hip and of its lower shoulder.
POSTURES = {
    "on the back": (10, 0, (0.04, 0.17), (0.04, 0.12)),
    "sitting up": (2, 0, (0.08, 0.15), (0.05, 0.65)),
    "sitting": (2, 0, (0.08, 0.15), (0.5, 0.7)),
    "bridge": (1, 0, (0.1, 0.38), (0.06, 0.1)),
    "on the front": (3, 180, (0.07, 0.14), (0.06, 0.16)),
    "on the forearms": (1, 180, (0.07, 0.14), (0.15, 0.5)),
    "plank": (2, 180, (0.2, 0.45), (0.2, 0.55)),
    "on all fours": (3, 180, (0.25, 0.55), (0.3, 0.6)),
    "on the side": (3, 90, (0.07, 0.13), (0.04, 0.12)),
    "on an elbow": (1.5, 90, (0.07, 0.13), (0.1, 0.4)),
    "side plank": (0.7, 90, (0.08, 0.3), (0.2, 0.45)),
}


class FloorExercises:
    """People who lie, sit or kneel on the floor, head towards +Z, and move some limbs or none."""

    def __init__(self, seconds: np.ndarray, random: np.random.Generator, *words: str) -> None:
        """Of the postures with one of the `words` in their name."""
        self.random, self.count = random, len(seconds)
        self.time = seconds[:, None] * np.linspace(0, 1, FRAMES)
        self.joints = np.zeros((self.count, FRAMES, 20, 3))
        shares, *columns = (np.array(column) for column in zip(*POSTURES.values(), strict=True))
        shares = shares * [not words or any(word in name for word in words) for name in POSTURES]
        kind = random.choice(len(shares), self.count, p=shares / shares.sum())
        roll, hips, shoulders = (column[kind] for column in columns)
        self.prone, self.sideways = (roll == 180)[:, None], (roll == 90)[:, None]
        self.crawls = self.prone & self._chance(0.3)
        self._trunk(roll[:, None], hips, shoulders)
        for root in (4, 12):
            left, other = random.integers(2**32, size=2)
            alike = random.random((self.count, 1, 1, 1)) < 0.55
            self.joints[:, :, root + 1 : root + 4] = self._limb(root, 1, left)
            self.joints[:, :, root + 5 : root + 8] = np.where(
                alike, self._limb(root + 4, -1, left), self._limb(root + 4, -1, other)
            )

    def _chance(self, share: float | np.ndarray) -> np.ndarray:
        return self.random.random((self.count, 1)) < share

    def _between(self, low: float | np.ndarray, high: float | np.ndarray) -> np.ndarray:
        return self.random.uniform(low, high, (self.count, 1))

    def _wave(self) -> np.ndarray:
        """From 0 to 1 and back, once in 1.5 to 6 seconds."""
        return (1 + np.sin(self.time * self._between(1, 4) + self._between(0, 7))) / 2

    def _moving(self, low: float | np.ndarray, high: float | np.ndarray, moves: np.ndarray):
        """A value that goes to and fro in its range where `moves`, and else drifts a little."""
        one, other = self._between(low, high), self._between(low, high)
        return one + (other - one) * self._wave() * np.where(moves, 1, self._between(0, 0.6) ** 3)

    def _trunk(self, roll: np.ndarray, hips: np.ndarray, shoulders: np.ndarray) -> None:
        moves = self._chance(0.3)
        sway = np.where(self.sideways | self._chance(0.25), 25, 5)
        roll = np.radians(roll + self._moving(-sway, sway, moves))
        twist = np.radians(self._moving(-sway, sway, moves))
        hip, shoulder = self._between(0.07, 0.12), self._between(0.14, 0.2)
        length = self._between(0.42, 0.55)
        pelvis = self._moving(hips[:, :1], hips[:, 1:], moves) + hip * np.abs(np.sin(roll))
        neck = self._moving(shoulders[:, :1], shoulders[:, 1:], moves)
        neck = neck + shoulder * np.abs(np.sin(roll + twist))
        pitch = np.arcsin(((neck - pelvis) / length).clip(-0.99, 0.99))
        pitch = np.where(self._chance(0.3) & (pitch.min(axis=1)[:, None] > 1), np.pi - pitch, pitch)
        along = _direction(np.pi + self._moving(-0.06, 0.06, moves), pitch)
        joints = self.joints
        joints[:, :, 0, 1] = pelvis
        slides = np.where(moves, 0.3, 0.05) * self._between(0, 1) ** 3
        joints[:, :, 0, ::2] = np.dstack([self._moving(-slides, slides, moves) for _ in "xz"])
        joints[:, :, 0, 2] += self.time * self.crawls * self._between(0, 0.7)
        joints[:, :, 2] = joints[:, :, 0] + along * length[..., None]
        joints[:, :, 1] = (joints[:, :, 0] + joints[:, :, 2]) / 2
        joints[:, :, 1, 1] += self._moving(-0.04, 0.03, moves)
        nod = self._moving(-0.35, np.where(self._chance(0.3), 0.9, 0.35), self._chance(0.3))
        head = _direction(np.pi + self._moving(-0.2, 0.2, moves), pitch + nod)
        joints[:, :, 3] = joints[:, :, 2] + head * length[..., None] / 2
        for root, centre, width, angle in ((12, 0, hip, roll), (4, 2, shoulder, roll + twist)):
            left = turned(np.array([-1.0, 0, 0]), along * angle[..., None]) * width[..., None]
            joints[:, :, root] = joints[:, :, centre] + left
            joints[:, :, root + 4] = joints[:, :, centre] - left
        self.roll = roll

    def _limb(self, root: int, side: int, seed: int) -> np.ndarray:
        """Three joints. Each bone slopes to the height at which its end rests or is held."""
        self.random = np.random.default_rng(seed)
        leg, start, moves = root >= 12, self.joints[:, :, root], self._chance(0.3) | self.crawls
        upper, lower = np.array((0.42, 0.42) if leg else (0.29, 0.26))
        upper, lower = upper * self._between(0.9, 1.1), lower * self._between(0.9, 1.1)
        outward = -side * np.sign(np.cos(self.roll[:, :1]))
        spread = np.where(self._chance(0.7), 0.2 if leg else 0.5, 0.6 if leg else 3)
        heading = outward * self._moving(-0.03, spread, moves)
        bend = np.where(
            self._chance(0.9 if leg else 0.6), 0.15 if leg else 0.4, 1.5 if leg else 2.5
        )
        bend = outward * self._moving(-bend, bend / 3, moves)
        flexed = self._moving(0, 1.5 if leg else 2, moves)  # on the side, limbs fold forwards
        knee = self._moving(0, 2, moves) * (1 if leg else -1)
        heading, bend = (
            np.where(self.sideways, -flexed, heading),
            np.where(self.sideways, knee, bend),
        )
        # Face down, forearms point ahead and shins back, wherever the elbows and knees are put.
        props = self.crawls | (self.prone & self._chance(0.3 if leg else 0.7))
        heading = np.where(props, outward * self._moving(0, 3, moves), heading)
        bend = np.where(props, np.pi * (not leg) + self._moving(-0.4, 0.4, moves) - heading, bend)
        end = self._between(0.03, np.where(self.prone & leg, 0.2, 0.1) if leg else 0.06)
        middle = self._between(0.04, 0.24) if leg else self._between(0.01, 0.09)
        piled = self.sideways & (start[:, :1, 1] > 0.2) & self._chance(0.7)
        end, middle = (x + piled * self._between(0.05, 0.12 if leg else 0.3) for x in (end, middle))
        straight = self._chance(np.where(self.prone, 0.5, 0.15))
        middle = np.where(straight, (start[..., 1] + end) / 2, middle)
        # Knees drawn up, hands on the chest, and limbs in the air.
        lift = self._chance(np.where(self.prone, 0.1, 0.4 if leg else 0.25))
        middle = middle + lift * self._moving(0, upper + 0.05, moves)
        flying = self._chance(np.where(lift, 0.35 if leg else 0.9, 0.07 if leg else 0.4))
        end = end + flying * self._moving(0, middle.mean(axis=1, keepdims=True) + lower, moves)
        slopes, joints = [], []
        for size, height in ((upper, middle), (lower, end)):
            slopes.append(np.arcsin(((height - start[..., 1]) / size).clip(-1, 1)))
            start = start + _direction(heading, slopes[-1]) * size[..., None]
            joints.append(start)
            heading = heading + bend
        shin = _direction(heading - bend, slopes[1])
        if not leg:
            tip = unit(shin * [1, 0.6, 1] + self.random.normal(0, 0.2, (self.count, 1, 3))) * 0.085
        else:  # A slack foot points away from the shin and falls outwards; a planted one is flat.
            fall = self.roll + side * self._moving(-0.1, 1, self._chance(0.15)) * ~self.sideways
            front = unit(np.cross(_direction(heading - bend + np.pi / 2, 0 * heading), shin))
            front = turned(front, -shin * fall[..., None])
            pointed = self._moving(0.5, 1.25, self._chance(0.15))
            pointed = (pointed - 0.7 * (self.prone & self._chance(0.5)))[..., None]  # on the toes
            tip = (front * np.cos(pointed) + shin * np.sin(pointed)) * 0.145
            tip[..., 1] = np.maximum(tip[..., 1], 0.02 - start[..., 1])
            tip = unit(tip) * 0.145
        return np.stack([*joints, start + tip], axis=2)


def _direction(heading: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Heading 0 is -Z, towards the feet, and a positive one turns towards +X."""
    heading, slope = np.broadcast_arrays(heading, slope)
    level = np.cos(slope)
    return np.stack([np.sin(heading) * level, np.sin(slope), -np.cos(heading) * level], axis=-1)
