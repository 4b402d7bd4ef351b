"""New examples from old ones. All are (cuts, FRAMES, 20, 3), in metres, with +Y up."""

import numpy as np
from scipy.spatial.transform import Rotation

from motiondb.body.canonical import MIRROR, PARENTS
from motiondb.body.skeleton import unit_vectors as unit

FRAMES = 10


def turned(vectors: np.ndarray, rotation_vectors: np.ndarray) -> np.ndarray:
    """Rodrigues' formula, over any leading axes."""
    angle = np.linalg.norm(rotation_vectors, axis=-1, keepdims=True) + 1e-9
    axis = rotation_vectors / angle
    along = axis * (axis * vectors).sum(-1, keepdims=True)
    return along + (vectors - along) * np.cos(angle) + np.cross(axis, vectors) * np.sin(angle)


def _bones(cuts: np.ndarray) -> np.ndarray:
    return cuts - cuts[:, :, np.maximum(PARENTS, 0)]


def _joined(bones: np.ndarray, pelvis: np.ndarray, lowest: np.ndarray) -> np.ndarray:
    """Joints over `pelvis`, the lowest of them at the height `lowest`."""
    joints = bones + pelvis[:, :, None]
    for joint, parent in enumerate(PARENTS[1:], 1):
        joints[:, :, joint] = joints[:, :, parent] + bones[:, :, joint]
    joints[..., 1] += (lowest - joints[..., 1].min(axis=2))[..., None]
    return joints


def facing(cuts: np.ndarray, like: np.ndarray) -> np.ndarray:
    """`cuts` turned so that their hips start as parallel to those of `like` as can be."""
    own, other = (each[:, 0, 12] - each[:, 0, 16] for each in (cuts, like))
    angle = np.arctan2(other[:, 0], other[:, 2]) - np.arctan2(own[:, 0], own[:, 2])
    return turned(cuts, np.outer(angle, [0, 1, 0])[:, None, None])


def blended(one: np.ndarray, other: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Each bone `share`, (cuts, FRAMES or 1, 20 or 1, 1), of the way from one to the other."""
    start, end = _bones(one), _bones(facing(other, one))
    sizes = np.linalg.norm(start, axis=-1, keepdims=True)
    bones = unit(unit(start) * (1 - share) + unit(end) * share) * sizes
    return _joined(bones, one[:, :, 0], one[..., 1].min(axis=2))


def mixed(one: np.ndarray, other: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each limb of `one` some way towards that of `other`, and for half of them backwards."""
    shares = random.uniform(-0.5, 1.3, (len(one), 1, 5, 1)).clip(0, 1).repeat(4, axis=2)
    shares[:, :, [0, 1, 2, 4, 8, 12, 16]] = 0
    joints = blended(one, other, shares)
    return np.where(random.random((len(one), 1, 1, 1)) < 0.5, joints, joints[:, ::-1])


def stooped(cuts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """With the trunk leant forwards over balancing legs: throughout, or in a bow."""
    bones, left = _bones(cuts), unit(cuts[:, :, 12:13] - cuts[:, :, 16:17])
    lean, crouch, bows, pace, phase = random.uniform(0, 1, (5, len(cuts), 1, 1, 1))
    time = np.linspace(0, 1, FRAMES)[:, None, None]
    depth = np.where(bows < 0.6, 1.8 * np.sin(np.pi * (phase + pace * time)) ** 2, 1)
    for joints, angle in (
        ([1, 2, 3, 4, 8], 0.9 * lean),
        ([5, 6, 7, 9, 10, 11], 0.9 * lean * (bows < 0.3)),
        ([13, 17], -0.6 * crouch**3 - 0.08 * lean),
        ([14, 18], 0.3 * crouch**3 - 0.08 * lean),
    ):
        bones[:, :, joints] = turned(bones[:, :, joints], left * angle * depth)
    joints = _joined(bones, cuts[:, :, 0], cuts[..., 1].min(axis=2))
    return joints + (cuts - joints)[:, :, [14, 18]].mean(axis=2, keepdims=True) * [1, 0, 1]


def pinned(cuts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """In half of the cuts, the hands and feet that are on the floor throughout do not slide."""
    cuts, chosen = cuts.copy(), random.random(len(cuts)) < 0.5
    for joint in 6, 10, 14, 18:
        slide = cuts[:, :, joint] - cuts[:, :, joint].mean(axis=1, keepdims=True)
        held = chosen & (cuts[:, :, joint, 1].max(axis=1) < 0.22) & (abs(slide).max((1, 2)) < 0.2)
        shares = np.array([0.5, 1, 1])[:, None] * held[:, None, None, None]
        cuts[:, :, joint - 1 : joint + 2] -= shares * slide[:, :, None]
    return cuts


def transitions(one: np.ndarray, other: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Part of a way from one posture to another, as in a fall, or in sitting up."""
    count = len(one)
    middle = random.uniform(0.3, 1.1, (count, 1, 1, 1)) + random.normal(0, 0.1, (count, 1, 20, 1))
    time = np.linspace(0, 1, FRAMES)[:, None, None]
    share = 1 / (1 + np.exp((middle - time) * random.uniform(4, 14, (count, 1, 1, 1))))
    joints = blended(one, other, share)
    pivot = joints[np.arange(count), :, random.choice([0, 0, 6, 14], count)]
    joints -= (pivot * [1, 0, 1] * random.uniform(0.6, 1, (count, 1, 1)))[:, :, None]
    return np.where(random.random((count, 1, 1, 1)) < 0.5, joints, joints[:, ::-1])


def stiff(cuts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """As animators pose a rig: nearer to its rest pose, and with the legs or all of it frozen."""
    count = len(cuts)
    rest = np.tile([0.0, -1, 0], (count, 1, 20, 1))
    rest[:, :, 1:4], rest[:, :, [15, 19]] = (0, 1, 0), (0, -0.35, 0.94)
    out = random.choice([0, 0.1, 0.2, 0.8, 1.57], (count, 1, 1))
    rest[:, :, 5:12, 0], rest[:, :, 5:12, 1] = np.sin(out), -np.cos(out)
    rest[:, :, 9:12, 0] *= -1
    rest[:, :, [4, 12]], rest[:, :, [8, 16]] = (1, 0, 0), (-1, 0, 0)
    rest = _joined(rest, np.zeros((count, 1, 3)), np.zeros((count, 1)))
    cuts = np.where(random.random((count, 1, 1, 1)) < 0.4, cuts[:, :1], cuts)
    cuts += cuts[:, :1, :1] - cuts[:, :, :1]
    cuts[:, :, 12:] = cuts[:, :1, 12:]
    rest = np.repeat(facing(rest, cuts), FRAMES, axis=1)
    return blended(cuts, rest, random.uniform(-0.4, 1.6, (count, 1, 1, 1)).clip(0, 1))


def keyframed(cuts: np.ndarray, seconds: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Stiff `cuts` whose joints swing as sine waves, under a pelvis that stays still or glides."""
    count, ahead = len(cuts), np.zeros((len(cuts), 1, 20, 3))
    ahead[:, :, 12, 0] = 1
    bones, time = _bones(facing(cuts, ahead)), seconds[:, None] * np.linspace(0, 1, FRAMES)
    walks = random.random((count, 1)) < 0.35
    phase = time * random.uniform(1, 7, (count, 1)) + random.uniform(0, 7, (count, 1))

    def swing(joints: range, low: float, high: float, on: np.ndarray, lag: float = 0) -> None:
        angle = (low + (high - low) * (1 + np.sin(phase + lag)) / 2) * on
        angle = angle * random.uniform(0.6, 1.2, (count, 1))
        bones[:, :, joints] = turned(bones[:, :, joints], angle[..., None, None] * [1, 0, 0])

    def some(share: float) -> np.ndarray:
        return random.random((count, 1)) < share

    for hip, shoulder, lag in ((12, 4, 0.0), (16, 8, np.pi)):
        swing(range(hip + 1, hip + 4), -0.55, 0.3, walks, lag)
        swing(range(hip + 2, hip + 4), 0.1, 1, walks, lag + 1.5)
        swing(range(shoulder + 1, shoulder + 4), 0, -2, ~walks & some(0.3), lag)
        swing(range(shoulder + 2, shoulder + 4), -0.3, -0.8, some(0.5), lag)
    swing(range(13, 16), 0, -1.3, ~walks & some(0.1))
    swing(range(1, 12), 0, 1, ~walks & some(0.35))
    bones = turned(
        bones, random.normal(0, 0.04, (count, FRAMES, 20, 3)) * some(0.4)[..., None, None]
    )
    joints = _joined(bones, np.zeros((count, 1, 3)), np.zeros((count, 1)))
    joints += joints[:, :1, :1] - joints[:, :, :1]
    joints[..., 2] += (time * walks * random.uniform(0.5, 1.6, (count, 1)))[..., None]
    joints[..., 1] -= joints[..., 1].min(axis=(1, 2), keepdims=True) - 0.02
    return joints


def laid_down(cuts: np.ndarray, least: float, random: np.random.Generator) -> np.ndarray:
    """Standing bodies turned onto their backs, sides or fronts, and slackened by `least` or more.

    That many radians drop the feet and, on the side, put one leg before the other.
    """
    count = len(cuts)
    ahead = np.zeros((count, 1, 20, 3))
    ahead[:, :, 12, 0] = 1
    bones = _bones(facing(cuts, ahead))
    roll = random.choice([0, np.pi / 2, np.pi], count, p=[0.55, 0.35, 0.1])

    def bend(joints: list[int], angles: np.ndarray) -> None:
        turn = np.outer(angles, [1, 0, 0])[:, None, None]
        bones[:, :, joints] = turned(bones[:, :, joints], turn)

    on_side = roll == np.pi / 2
    bend([15, 19], random.uniform(least - 0.5 * on_side, 0.7, count).clip(0))
    bend([13, 14, 15], -random.uniform(least, 1, count).clip(0) * on_side)
    bend([14, 15], random.uniform(least, 1.2, count).clip(0) * on_side)
    flattened = np.maximum(random.uniform(0.4, 1, count), on_side)
    bones[:, :, [1, 2, 5, 9, 13, 14, 17, 18], 2] *= flattened[:, None, None]
    bones[:, :, [5, 9], 2] -= random.uniform(-0.02, 0.08, (count, 1, 1)).clip(0)
    roll *= random.choice([-1, 1], count)
    bones = turned(bones, np.outer(roll, [0, 1, 0])[:, None, None])
    bones = turned(bones, np.array([-np.pi / 2, 0, 0]))
    return _joined(bones, 0 * bones[:, :, 0], random.uniform(0.03, 0.13, (count, 1)))


def raised(cuts: np.ndarray) -> np.ndarray:
    """Bodies on their backs, stood up, to lend their arms to people who stand."""
    return turned(cuts, np.array([-np.pi / 2, 0, 0]))


def tumbling(cuts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Cartwheels, flips and falls: the body turns over, and its lowest joint stays on the floor."""
    count = len(cuts)
    left = unit((cuts[:, 0, 12] - cuts[:, 0, 16]) * [1, 0, 1])
    axis = turned(left, np.outer(random.integers(4, size=count) * np.pi / 2, [0, 1, 0]))
    time = np.linspace(
        random.uniform(-0.4, 0, count), random.uniform(0.8, 1.4, count), FRAMES, axis=1
    )
    angle = time.clip(0, 1) * random.choice([np.pi / 2, 2 * np.pi], (count, 1))
    bones = turned(_bones(cuts), (angle[..., None] * axis[:, None])[:, :, None])
    travel = np.cross(axis, [0, 1, 0]) * random.uniform(0.1, 0.5, (count, 1))
    return _joined(bones, angle[..., None] * travel[:, None], cuts[..., 1].min(axis=2))


def other_rigs(
    cuts: np.ndarray, camera: np.ndarray, animated: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """With each bone a little longer or shorter and turned, and the feet and head much more."""
    count, twin = len(cuts), np.minimum(MIRROR, range(20))
    bones = _bones(cuts)
    left = unit(cuts[:, :, 12:13] - cuts[:, :, 16:17])
    reach = np.full(20, 0.04)
    reach[[1, 3, 7, 11, 15, 19]] = 0.1, 0.3, 0.25, 0.25, 0.2, 0.2
    reach[[2, 4, 8, 12, 16]] = 0.1, 0, 0, 0, 0
    pitch = (random.normal(0, 1, (count, 1, 20, 1)) * reach[:, None])[:, :, twin]
    pitch[camera] *= 1.7
    bones = turned(bones, left * pitch + random.normal(0, 0.012, (count, 1, 20, 3)))
    strength = random.choice([0.04, 0.1, 0.35], (count, 1, 1, 1), p=[0.45, 0.43, 0.12])
    bones *= np.exp(strength * random.normal(0, 1, (count, 1, 20, 1)))[:, :, twin]
    cartoon = (
        random.random((count, 1, 1, 1))
        * (random.random(count) < 0.04 + 0.3 * animated)[:, None, None, None]
    )
    bones[:, :, [4, 8, 12, 16]] *= 1 + cartoon
    bones[:, :, [13, 14, 15, 17, 18, 19]] *= 1 - 0.6 * cartoon
    return _joined(bones, cuts[:, :, 0], cuts[..., 1].min(axis=2))


def travelling(cuts: np.ndarray, seconds: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A few of them gliding along, which teaches that a long way is level whatever the pose."""
    count = len(cuts)
    ahead = unit(np.cross(cuts[:, 0, 12] - cuts[:, 0, 16], [0, 1, 0]))
    way = random.uniform(-0.5, 2, count) * seconds.clip(0, 8) * (random.random(count) < 0.06)
    steps = way[:, None] * np.linspace(0, 1, FRAMES)
    return cuts + steps[:, :, None, None] * ahead[:, None, None]


def other_labs(
    cuts: np.ndarray,
    camera: np.ndarray,
    on_floor: np.ndarray,
    animated: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    """Turned, moved, and for some as noisy and tilted as a camera's."""
    count = len(cuts)

    def some(share: float) -> np.ndarray:
        return random.random((count, 1, 1, 1)) < share

    length, width = cuts[:, -1, 2] - cuts[:, -1, 14], cuts[:, -1, 12] - cuts[:, -1, 16]
    x, _, z = np.where(np.abs(unit(length)[:, 1:2]) < 0.7, length, width).T
    square = -np.arctan2(x, z) + random.normal(0, random.choice([0.02, 0.12], count))
    heading = np.where(random.random(count) < 0.7, square, random.uniform(0, 7, count))
    camera = camera[:, None, None, None]
    tilt = random.normal(0, 1, (count, 3)) * [1, 0, 1] * np.where(camera, 0.25, 0.005)[:, 0, 0]
    turns = Rotation.from_rotvec(tilt) * Rotation.from_rotvec(np.outer(heading, [0, 1, 0]))
    cuts = (cuts - cuts[:, :1, :1] * [1, 0, 1]) @ turns.as_matrix().swapaxes(1, 2)[:, None]
    noise = np.where(camera, 0.05, 0.004) * random.random((count, 1, 1, 1)) ** 2
    noise = (
        noise
        * np.exp(random.normal(0, 0.5, (count, 1, 20, 1)))
        * some(0.85 - 0.65 * animated[:, None, None, None])
    )
    cuts += noise * (random.normal(size=cuts.shape) + random.normal(size=(count, 1, 20, 3)))
    cuts -= some(0.06) * cuts[:, :, :1] * [1, 0, 1]  # on the spot
    shift = random.normal(0, 1, (count, 1, 1, 3))
    floor = cuts + shift * np.where(some(0.3), 0.05, 1) * [1, 0.02, 1]
    centred = cuts - np.where(some(0.7), cuts[:, :, :1], cuts[:, :1, :1])
    floored = (some(0.5) | on_floor[:, None, None, None]) & ~camera
    free = floored | some(0.5)
    cuts = np.where(floored, floor, np.where(free, cuts + shift, centred))
    # A lab's origin is often at a force plate's edge or a couch's end, which looks like a floor.
    side = np.eye(3)[random.choice([0, 2], count)] * random.choice([-1, 1], (count, 1))
    side = side[:, None, None]
    edge = (cuts * side).sum(3, keepdims=True).min((1, 2), keepdims=True)
    return cuts + side * (random.normal(0.03, 0.06, edge.shape) - edge) * (free & some(0.4))
