"""Vector formulas over a motion's points, written once for a rig and run on every frame.

A `Vector` records arithmetic instead of doing it. `compile_program` lists the steps that some
results need, and one kernel runs any such list, so that no rig needs code of its own compiled.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motiondb.numeric.jit import kernel

_POINT, _SUM, _PRODUCT, _DOT, _CROSS, _LENGTH, _UNIT, _KEEP = range(8)
_BLOCK = 32  # frames that take each step together


class Vector:
    """A 3-vector in each frame. A number, such as a length, is a vector of three equal entries."""

    def __init__(
        self, step: int, *inputs: "Vector", weights: tuple[float, float] = (0, 0), column: int = 0
    ) -> None:
        self.step, self.inputs, self.weights, self.column = step, inputs, weights, column

    def __add__(self, other: "Vector") -> "Vector":
        return weighted(self, 1, other, 1)

    def __sub__(self, other: "Vector") -> "Vector":
        return weighted(self, 1, other, -1)

    def __mul__(self, factor: "Vector | float") -> "Vector":
        if isinstance(factor, Vector):
            return Vector(_PRODUCT, self, factor)
        return weighted(self, factor, self, 0)

    def columns(self) -> set[int]:
        """The points that this is made of."""
        return {vector.column for vector in _in_order([self]) if vector.step == _POINT}


def point(column: int) -> Vector:
    return Vector(_POINT, column=column)


def weighted(a: Vector, weight_a: float, b: Vector, weight_b: float) -> Vector:
    return Vector(_SUM, a, b, weights=(weight_a, weight_b))


def between(a: Vector, b: Vector, share: float = 0.5) -> Vector:
    """The place `share` of the way from a to b."""
    return weighted(a, 1 - share, b, share)


def mean(vectors: Sequence[Vector]) -> Vector:
    if len(vectors) == 1:
        return vectors[0]
    half = len(vectors) // 2
    return between(mean(vectors[half:]), mean(vectors[:half]), half / len(vectors))


def dot(a: Vector, b: Vector) -> Vector:
    return Vector(_DOT, a, b)


def cross(a: Vector, b: Vector) -> Vector:
    return Vector(_CROSS, a, b)


def length(a: Vector) -> Vector:
    return Vector(_LENGTH, a)


def unit(a: Vector) -> Vector:
    """a / |a|, or 0 where a is 0."""
    return Vector(_UNIT, a)


def across(a: Vector, axis: Vector) -> Vector:
    """The part of `a` at right angles to the unit vector `axis`."""
    return a - axis * dot(a, axis)


class Program(NamedTuple):
    steps: np.ndarray
    """(steps, 4) int64: what to do, where the result goes, and where two inputs are."""
    weights: np.ndarray
    """(steps, 2) float32."""
    registers: int
    results: int

    def run(self, points: np.ndarray) -> np.ndarray:
        """(frames, results, 3) float32, from (frames, points, 3) float32."""
        return _run(*self, points)


def compile_program(results: Sequence[Vector | None]) -> Program:
    """A program that gives `results` in each frame. None gives NaN."""
    nothing = point(0) * math.nan
    outputs = [Vector(_KEEP, v or nothing, column=column) for column, v in enumerate(results)]
    order = _in_order(outputs)
    last_use = {source: vector for vector in order for source in vector.inputs}
    register: dict[Vector, int] = {}
    free: list[int] = []
    count = 0
    steps = []
    for vector in order:
        if vector.step == _KEEP:
            target = vector.column
        else:
            target = register[vector] = free.pop() if free else count
            count = max(count, target + 1)
        sources = [register[source] for source in vector.inputs] or [vector.column]
        steps.append((vector.step, target, sources[0], sources[-1]))
        free += [register[s] for s in dict.fromkeys(vector.inputs) if last_use[s] is vector]
    weights = np.array([vector.weights for vector in order], np.float32)
    return Program(np.array(steps, np.int64), weights, count, len(results))


def _in_order(results: Sequence[Vector]) -> list[Vector]:
    """`results` and all that they need, each after its inputs."""
    order: dict[Vector, None] = {}

    def visit(vector: Vector) -> None:
        if vector not in order:
            for source in vector.inputs:
                visit(source)
            order[vector] = None

    for result in results:
        visit(result)
    return list(order)


@kernel
def _run(
    steps: np.ndarray, weights: np.ndarray, registers: int, results: int, points: np.ndarray
) -> np.ndarray:
    """A register, a row of `r`, holds a block's x values, then its y values, then its z values."""
    frames = points.shape[0]
    r = np.zeros((registers, 3 * _BLOCK), np.float32)
    kept = np.empty((frames, results, 3), np.float32)
    y, z = _BLOCK, 2 * _BLOCK
    for first in range(0, frames, _BLOCK):
        count = frames - first if frames - first < _BLOCK else _BLOCK
        for s in range(steps.shape[0]):
            step, o, a, b = steps[s, 0], steps[s, 1], steps[s, 2], steps[s, 3]
            if step == _SUM:
                weight_a, weight_b = weights[s, 0], weights[s, 1]
                for i in range(3 * _BLOCK):
                    r[o, i] = weight_a * r[a, i] + weight_b * r[b, i]
            elif step == _PRODUCT:
                for i in range(3 * _BLOCK):
                    r[o, i] = r[a, i] * r[b, i]
            elif step == _CROSS:
                for i in range(_BLOCK):
                    r[o, i] = r[a, y + i] * r[b, z + i] - r[a, z + i] * r[b, y + i]
                    r[o, y + i] = r[a, z + i] * r[b, i] - r[a, i] * r[b, z + i]
                    r[o, z + i] = r[a, i] * r[b, y + i] - r[a, y + i] * r[b, i]
            elif _DOT <= step <= _UNIT:
                for i in range(_BLOCK):
                    v = r[a, i] * r[b, i] + r[a, y + i] * r[b, y + i] + r[a, z + i] * r[b, z + i]
                    r[o, i] = r[o, y + i] = r[o, z + i] = v if step == _DOT else np.sqrt(v)
                if step == _UNIT:
                    for i in range(3 * _BLOCK):
                        r[o, i] = r[a, i] / (r[o, i] + np.float32(1e-30))
            elif step == _POINT:
                for i in range(count):
                    for axis in range(3):
                        r[o, axis * _BLOCK + i] = points[first + i, a, axis]
            else:
                for i in range(count):
                    for axis in range(3):
                        kept[first + i, o, axis] = r[a, axis * _BLOCK + i]
    return kept
