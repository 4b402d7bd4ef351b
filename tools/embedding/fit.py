"""The networks in PyTorch, and their contrastive training."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from numba import njit
from torch import nn
from torch.nn import functional

from motiondb.embedding import inputs
from tools.embedding import augment
from tools.embedding.corpus import Corpus, Pair

WIDTHS = {"body": (96, 192), "torso": (32, 64), "arm": (64, 128), "leg": (48, 96)}
"""Of each network's convolutions, and of its last layer."""
PAIRS = 192
TEMPERATURE = 0.1
_RATE, _DECAY = 4e-3, 0.05
_MOVING = 0.35
"""A part's network learns from the pairs in which that part moves this far, and from a few more."""
_IDLE_PAIRS = 4
_SELECTORS = {name: [inputs.selector(name, side) for side in (False, True)] for name in WIDTHS}

Version = tuple[np.ndarray, float]
"""A track from `inputs.sampled`, and its seconds."""


@njit
def seed_numba(seed):
    np.random.seed(seed)


class Drawn(NamedTuple):
    versions: list[Version]
    """Two for each pair."""
    classes: np.ndarray
    extents: np.ndarray
    """(pairs, 5): how far each part moves."""


class Batch:
    """The steps of many clips, end to end."""

    def __init__(self, versions: list[Version], selectors: list[np.ndarray]) -> None:
        counts = np.array([len(samples) // inputs.SUBSTEPS for samples, _ in versions])
        stops = counts.cumsum()
        starts = stops - counts
        steps = np.empty((stops[-1], inputs.PER_CHANNEL * len(selectors[0])), np.float32)
        weights = np.empty(stops[-1], np.float32)
        for version, selector, a, b in zip(versions, selectors, starts, stops, strict=True):
            inputs.step_features(*version, selector, steps[a:b], weights[a:b])
        self.steps, self.weights, self.starts = map(torch.from_numpy, (steps, weights, starts))
        self._ends = [torch.from_numpy(np.repeat(each, counts)) for each in (starts, stops - 1)]

    def shifted(self, by: int) -> torch.Tensor:
        """For each step, the one `by` later in its clip, or that clip's first or last."""
        return (torch.arange(len(self.steps)) + by).clamp(*self._ends)


def _layer(inputs: int, outputs: int) -> nn.Module:
    linear = nn.Linear(inputs, outputs, bias=False)
    return nn.Sequential(linear, nn.BatchNorm1d(outputs), nn.ReLU(inplace=True))


class Network(nn.Module):
    """What motiondb/embedding/network.py computes, with batch norms and a training head."""

    def __init__(self, name: str) -> None:
        super().__init__()
        width, last = WIDTHS[name]
        self.first = _layer(inputs.PER_CHANNEL * len(inputs.NETWORKS[name]), width)
        self.middle = nn.ModuleList(_layer(3 * width, width) for _ in range(2))
        self.last = _layer(width, last)
        norm = nn.BatchNorm1d(2 * last, affine=False)
        self.head = nn.Sequential(norm, nn.Dropout(0.1), nn.Linear(2 * last, 96))

    def pool(self, batch: Batch) -> torch.Tensor:
        hidden = self.first(batch.steps)
        for dilation, layer in enumerate(self.middle, 1):
            taps = torch.stack([batch.shifted(by) for by in (-dilation, 0, dilation)], 1)
            hidden = hidden + layer(hidden.index_select(0, taps.ravel()).view(len(hidden), -1))
        clips = batch.shifted(0), self.last(hidden), batch.starts
        peak = functional.embedding_bag(*clips, mode="max")
        mean = functional.embedding_bag(*clips, mode="sum", per_sample_weights=batch.weights)
        return torch.cat([peak, mean], 1)


def info_nce(vectors: torch.Tensor, classes: np.ndarray) -> torch.Tensor:
    """Rows 2n and 2n + 1 are a pair of `classes[n]`. Other pairs of that class are left out."""
    units, rows = functional.normalize(vectors), torch.arange(len(vectors))
    of_row = torch.from_numpy(np.repeat(classes, 2))
    ignored = of_row[:, None] == of_row
    ignored[rows, rows ^ 1] = False
    logits = (units @ units.T / TEMPERATURE).masked_fill(ignored, -1e4)
    return functional.cross_entropy(logits, rows ^ 1)


def draw(corpus: Corpus, pairs: Iterator[Pair], count: int, random: np.random.Generator) -> Drawn:
    versions, classes, numbers, extents = [], [], {}, []
    for *clips, kind in islice(pairs, count):
        classes.append(numbers.setdefault(kind, len(numbers)))
        extents.append(np.minimum(*map(augment.part_extents, clips)))
        for clip in clips:
            track, fps = augment.version(clip, corpus.rest(random)), float(augment.OUT_FPS)
            versions.append((inputs.sampled(track, fps), (len(track) - 1) / fps))
    return Drawn(versions, np.array(classes), np.array(extents))


def batch_for(name: str, drawn: Drawn, mirrored: bool = False) -> tuple[Batch, np.ndarray]:
    """The pairs that this network learns from, and their classes. Of two limbs, the busier."""
    torso, arms, legs = np.split(drawn.extents, [1, 3], axis=1)
    left = np.full(len(torso), mirrored)
    moves = np.maximum(torso[:, 0], legs.min(axis=1)) if name == "torso" else np.ones(len(torso))
    if name in ("arm", "leg"):
        limbs = arms if name == "arm" else legs
        left, moves = limbs[:, 0] > limbs[:, 1], limbs.max(axis=1)
    chosen = np.flatnonzero((moves > _MOVING) | (np.arange(len(moves)) % PAIRS < _IDLE_PAIRS))
    rows = (2 * chosen[:, None] + (0, 1)).ravel()
    selectors = [_SELECTORS[name][int(left[row // 2])] for row in rows]
    return Batch([drawn.versions[row] for row in rows], selectors), drawn.classes[chosen]


def train(corpus: Corpus, names: list[str], steps: int, seed: int) -> dict[str, Network]:
    """Train some of the networks, on the same pairs and on one core."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    seed_numba(seed)
    random = np.random.default_rng(seed)
    networks = nn.ModuleDict({name: Network(name) for name in names})
    optimiser = torch.optim.AdamW(networks.parameters(), weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, steps, pct_start=0.08)
    pairs = corpus.pairs(random)
    for step in range(1, steps + 1):
        drawn, losses = draw(corpus, pairs, PAIRS, random), {}
        for name, network in networks.items():
            batch, classes = batch_for(name, drawn)
            losses[name] = info_nce(network.head(network.pool(batch)), classes)
        optimiser.zero_grad()
        sum(losses.values()).backward()
        optimiser.step()
        schedule.step()
        if step % 500 == 0:
            print(step, *(f"{name} {loss:.2f}" for name, loss in losses.items()), flush=True)
    return dict(networks.eval())
