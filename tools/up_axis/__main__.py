"""Train the network that judges the up axis, and write its weights. It needs the `train` extra.

python -m tools.up_axis [--batches N] [--epochs N] [--seed N]

It learns from generated floor exercises and from cuts of the recordings that
`bench_bodies.trained_on` names, in about twelve minutes and 8 GB. Raise DERIVED_VERSION afterwards,
since a stored clip that states no axis may get another.
"""

import argparse
from typing import NamedTuple

import numpy as np
import torch

from motiondb.body import up_axis
from motiondb.body.canonical import JOINTS
from motiondb.body.skeleton import unit_vectors as unit
from tools import bench_bodies
from tools.up_axis.augment import (
    FRAMES,
    blended,
    keyframed,
    laid_down,
    mixed,
    other_labs,
    other_rigs,
    pinned,
    raised,
    stiff,
    stooped,
    transitions,
    travelling,
    tumbling,
)
from tools.up_axis.floor import FloorExercises

SHARE = 400
SECONDS = (0, 0.3, 0.5, 1, 1, 2, 2, 2, 4, 8, 30)
LACKING = {
    "foot": 0.25,
    "hand": 0.3,
    "spine": 0.3,
    "head": 0.2,
    "knee ankle foot": 0.06,
    "spine neck head shoulder elbow wrist hand": 0.08,
    "elbow wrist hand": 0.03,
    "left_elbow left_wrist left_hand": 0.02,
    "left_knee left_ankle left_foot": 0.02,
    "pelvis spine head hip knee ankle foot": 0.01,
}
"""The joints that a source may lack, and how often."""


class Kind(NamedTuple):
    """Examples that were made in one way."""

    cuts: np.ndarray
    """(n, FRAMES, 20, 3)."""
    seconds: np.ndarray
    on_the_ground: bool = False
    """Far fewer of users' clips are, so these weigh less."""
    animated: bool = False
    """As if keyframed: seldom noisy, and often a cartoon."""
    needs_floor: bool = False
    """Only a floor at 0 can tell these from standing."""


def real_cuts(count: int, random: np.random.Generator, *, lying: bool = False) -> Kind:
    """Rare poses are drawn more often than their share of the frames."""
    clips = [
        clip
        for name in ("cmu", "hdm05", "ui-prmd", "formats")
        for clip in bench_bodies.clips(name)
        if bench_bodies.trained_on(name, clip) and len(clip.parts) == 5
    ]
    joints = np.concatenate([clip.body.joints for clip in clips])
    lengths = np.array([len(clip.body.joints) for clip in clips])
    owner = np.repeat(np.arange(len(clips)), lengths)
    fps, stop = np.array([clip.fps for clip in clips])[owner], lengths.cumsum()[owner]
    rise = unit(joints[:, 2] - joints[:, 0])[:, 1]
    odds = (2.2 - 1.2 * rise) ** 2 / fps
    thighs = unit(joints[:, [12, 16]] - joints[:, [13, 17]])[..., 1].max(axis=1)
    odds *= 1 + 4 * ((thighs < 0.5) & (rise > 0.7) & (not lying))  # sitting
    if lying:
        odds *= (np.abs(rise) < 0.5) & (joints[:, 0, 1] - joints[..., 1].min(axis=1) < 0.25)
    odds *= np.array([1 + 5 * ("/" in clip.name and not lying) for clip in clips])[owner]
    seconds = random.choice(SECONDS, count)
    middle = random.choice(len(joints), count, p=odds / odds.sum())
    first = np.maximum(middle - seconds * fps[middle] / 2, (stop - lengths[owner])[middle])
    last = np.minimum(middle + seconds * fps[middle] / 2, stop[middle] - 1)
    cuts = joints[np.linspace(first, last, FRAMES, axis=1).round().astype(int)]
    return Kind(cuts, (last - first) / fps[middle], lying)


def kinds(n: int, random: np.random.Generator) -> list[Kind]:
    """Each a multiple of n examples."""
    real, lying = real_cuts(33 * n, random), real_cuts(4 * n, random, lying=True)
    steps = np.ptp(real.cuts[:, :, [0, 14, 18]], axis=1).max(axis=(1, 2))
    planted = np.flatnonzero((steps < 0.15) & (real.seconds >= 0.9))
    upright = unit(real.cuts[planted, 0, 2] - real.cuts[planted, 0, 14])[:, 1] > 0.98
    arms = np.isin(np.arange(20), (5, 6, 7, 9, 10, 11))[:, None] * 1.0

    def some(kind: Kind, size: int, among: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        rows = random.choice(len(kind.cuts) if among is None else among, size * n)
        return kind.cuts[rows], kind.seconds[rows]

    def floor(size: int, *words: str) -> np.ndarray:
        return FloorExercises(np.full(size * n, 2.0), random, *words).joints

    def rigid(size: int) -> np.ndarray:
        return stiff(some(real, size, planted[upright])[0], random)

    def animation(size: int) -> tuple[np.ndarray, np.ndarray]:
        seconds = random.choice(SECONDS, size * n)
        return keyframed(rigid(size), seconds, random), seconds

    def change(one: np.ndarray, other: np.ndarray, *, animated: bool = False) -> Kind:
        seconds = random.uniform(0.7, 3, len(one))
        return Kind(pinned(transitions(one, other, random), random), seconds, True, animated)

    seconds, prone = random.choice(SECONDS, 6 * n), ("front", "forearms", "fours")
    found = [Kind(pinned(FloorExercises(seconds, random).joints, random), seconds, True)]
    found.append(Kind(*some(lying, 1), True))
    for other in some(lying, 1)[0], floor(1, "back"):
        cuts, seconds = some(lying, 1)
        found.append(Kind(mixed(cuts, other, random), seconds, True))
    cuts, seconds = animation(2)
    found += [
        Kind(laid_down(cuts, 0.4, random), seconds, True, True),
        Kind(laid_down(rigid(1), -0.15, random), seconds[:n], animated=True, needs_floor=True),
        change(laid_down(rigid(1), 0.2, random), laid_down(rigid(1), 0.2, random), animated=True),
        change(floor(2, "back"), floor(2, "sitting")),
        change(floor(2), floor(2)),
        change(floor(2, *prone), floor(2, *prone)),
        change(floor(2), some(real, 2)[0]),
    ]
    cuts = some(real, 1)[0]
    cuts[::2] = stiff(cuts[::2], random)
    found.append(Kind(tumbling(cuts, random), random.uniform(0.7, 3, n), True))
    cuts, seconds = some(real, 4, planted)
    found.append(Kind(stiff(cuts, random), seconds, animated=True))
    cuts, seconds = some(real, 3, planted)
    gestures = np.concatenate([some(real, 1)[0], raised(floor(2, "back"))])
    found += [Kind(blended(cuts, gestures, arms), seconds), Kind(*animation(4), animated=True)]
    for cuts, seconds in some(real, 1), some(real, 3, planted[upright]):
        found.append(Kind(stooped(cuts, random), seconds))
    return [*found, Kind(*some(real, 19))]


def examples(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A batch of features, (examples, 6, FEATURES), and each example's weight."""
    cuts, seconds, *flags = zip(*kinds(SHARE, random), strict=True)
    on_the_ground, animated, needs_floor = np.repeat(flags, [*map(len, cuts)], axis=1)
    cuts, seconds = np.concatenate(cuts), np.concatenate(seconds)
    count = len(cuts)
    chance = random.random(count) + animated
    depth_camera = chance < np.where(on_the_ground, 0.004, 0.12)
    camera = chance < np.where(on_the_ground, 0.025, 0.23)
    cuts = travelling(other_rigs(cuts, camera, animated, random), seconds, random)
    cuts = other_labs(cuts, camera, needs_floor, animated, random).astype(np.float32)
    trusted = np.ones((count, 20), np.float32)
    for ends, share in LACKING.items():
        joints = [joint.endswith(tuple(ends.split())) for joint in JOINTS]
        lost = np.outer(random.random(count) < share, joints)
        trusted[lost & (((trusted == 1) & ~lost).sum(axis=1, keepdims=True) >= 7)] = np.nan
    trusted[np.ix_(depth_camera, [15, 19])] = np.nan
    metres = np.linalg.norm(np.diff(cuts[:, 0, [2, 0, 12, 13, 14]], axis=1), axis=2)
    metres = (metres[:, 0] / 0.29 + metres[:, 2:].sum(axis=1) / 0.485) / 3.4
    rates = (FRAMES - 1) / np.maximum(seconds, 1e-3)
    features = map(up_axis.features, cuts, rates, metres.tolist(), trusted, depth_camera.tolist())
    return np.stack(list(features)), np.where(on_the_ground, 0.33, 1).astype(np.float32)


def trained(inputs: torch.Tensor, weights: torch.Tensor, epochs: int) -> list[np.ndarray]:
    """The layers, in the form max(x W, b) that needs no separate addition."""
    first, second = torch.nn.Linear(up_axis.FEATURES, 128), torch.nn.Linear(128, 32)
    last = torch.nn.Linear(32, 1, bias=False)
    network = torch.nn.Sequential(first, torch.nn.ReLU(), second, torch.nn.ReLU(), last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.03, fused=True)
    batches = len(inputs) // 256
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=epochs * batches)
    for _ in range(epochs):
        for batch in torch.randperm(len(inputs)).chunk(batches):
            noisy = inputs[batch] + 0.06 * torch.randn(len(batch), 1, up_axis.FEATURES)
            loss = -(network(noisy)[..., 0].log_softmax(1)[:, 1] * weights[batch]).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
    w1, b1, w2, b2, w3 = (each.detach().numpy() for each in network.parameters())
    # relu(x + b) = max(x, -b) + b. The last such b adds the same to every axis.
    return [w1, -b1, w2, -(b2 + w2 @ b1), w3, np.array([-np.inf], np.float32)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=40)
    parser.add_argument("--epochs", type=int, default=14)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    random = np.random.default_rng(args.seed)
    torch.manual_seed(args.seed)
    batches = [examples(random) for _ in range(args.batches)]
    inputs, weights = (
        torch.from_numpy(np.concatenate(each)) for each in zip(*batches, strict=True)
    )
    np.savez(up_axis.WEIGHTS, *trained(inputs, weights, args.epochs))


if __name__ == "__main__":
    main()
