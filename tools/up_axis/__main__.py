"""Train the network that judges the up axis, and write its weights. It needs the `train` extra.

python -m tools.up_axis [--clips N] [--epochs N] [--seed N]

It learns from generated floor exercises and from cuts of the recordings that
`bench_bodies.trained_on` names, in about three minutes. Raise DERIVED_VERSION afterwards, since a
stored clip that states no axis may get another.
"""

import argparse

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
    other_labs,
    other_rigs,
    raised,
    stiff,
    transitions,
    tumbling,
)
from tools.up_axis.floor import FloorExercises

BATCH = 20_000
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
    "pelvis spine head hip knee ankle foot": 0.01,
}
"""The joints that a source may lack, and how often."""


def real_cuts(seconds: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(cuts, FRAMES, 20, 3). Rare poses are drawn more often than their share of the frames."""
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
    odds = (2.2 - 1.2 * unit(joints[:, 2] - joints[:, 0])[:, 1]) ** 2 / fps
    odds *= np.array([6 if "/" in clip.name else 1 for clip in clips])[owner]  # animations
    middle = random.choice(len(joints), len(seconds), p=odds / odds.sum())
    first = np.maximum(middle - seconds * fps[middle] / 2, (stop - lengths[owner])[middle])
    last = np.minimum(middle + seconds * fps[middle] / 2, stop[middle] - 1)
    seconds[:] = (last - first) / fps[middle]
    return joints[np.linspace(first, last, FRAMES, axis=1).round().astype(int)]


def examples(count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Features, (count, 6, FEATURES), and each example's weight.

    Of 50 examples, the first 17 are generated floor work. That is far more than users have, so they
    weigh less. The tenth is a standing pose laid down, which only a floor can tell from standing.
    """
    seconds = random.choice(SECONDS, count)
    n = count // 50
    generated, laid = np.arange(count) < 17 * n, np.arange(count) // n == 9
    seconds[10 * n : 17 * n] = random.uniform(0.7, 3, 7 * n)
    real = real_cuts(seconds[17 * n :], random)
    steps = np.ptp(real[:, :, [0, 14, 18]], axis=1).max(axis=(1, 2))
    planted = real[(steps < 0.15) & (seconds[17 * n :] >= 0.9)]
    planted = planted[random.integers(len(planted), size=4 * n)]
    standing = planted[unit(planted[:, 0, 2] - planted[:, 0, 14])[:, 1] > 0.98]
    rigid = stiff(standing[random.integers(len(standing), size=4 * n)], random)
    arms = np.isin(np.arange(20), (5, 6, 7, 9, 10, 11))[:, None] * 1.0

    def floor(size: int, word: str = "") -> np.ndarray:
        return FloorExercises(np.full(size * n, 2.0), random, word).joints

    cuts = np.concatenate(
        [
            FloorExercises(seconds[: 7 * n], random).joints,
            laid_down(keyframed(rigid[: 2 * n], seconds[7 * n : 9 * n], random), 0.4, random),
            laid_down(rigid[-n:], -0.15, random),
            transitions(floor(2, "back"), floor(2, "sitting"), random),
            transitions(floor(2), floor(2), random),
            transitions(floor(2), real[-2 * n :], random),
            tumbling(np.concatenate([stiff(real[: n // 2], random), real[-n // 2 :]]), random),
            stiff(planted, random),
            blended(planted[: 3 * n], np.concatenate([real[:n], raised(floor(2, "back"))]), arms),
            keyframed(rigid, seconds[24 * n : 28 * n], random),
            real[11 * n :],
        ]
    )
    depth_camera = random.random(count) < np.where(generated, 0.004, 0.12)
    cuts = other_labs(other_rigs(cuts, random), depth_camera, laid, random).astype(np.float32)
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
    return np.stack(list(features)), np.where(generated & ~laid, 0.4, 1).astype(np.float32)


def trained(inputs: torch.Tensor, weights: torch.Tensor, epochs: int) -> list[np.ndarray]:
    """The layers, in the form max(x W, b) that needs no separate addition."""
    first, second = torch.nn.Linear(up_axis.FEATURES, 96), torch.nn.Linear(96, 32)
    last = torch.nn.Linear(32, 1, bias=False)
    network = torch.nn.Sequential(first, torch.nn.ReLU(), second, torch.nn.ReLU(), last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    batches = len(inputs) // 256
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=epochs * batches)
    for _ in range(epochs):
        for batch in torch.randperm(len(inputs)).chunk(batches):
            noisy = inputs[batch] + 0.03 * torch.randn(len(batch), 1, up_axis.FEATURES)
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
    parser.add_argument("--clips", type=int, default=240_000)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    random = np.random.default_rng(args.seed)
    torch.manual_seed(args.seed)
    batches = [examples(BATCH, random) for _ in range(args.clips // BATCH)]
    inputs, weights = (
        torch.from_numpy(np.concatenate(each)) for each in zip(*batches, strict=True)
    )
    np.savez(up_axis.WEIGHTS, *trained(inputs, weights, args.epochs))


if __name__ == "__main__":
    main()
