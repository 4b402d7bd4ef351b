"""Sampling a scene graph's keyframes, and expressing the result as a rigid skeleton's channels."""

import math

import numpy as np

from motiondb.numeric.jit import exact_kernel
from motiondb.numeric.vectors import XYZ, cross, dot, plus

TRANSLATION, ROTATION, SCALE = 0, 3, 7
"""Where each starts among the ten numbers of a node's transform. A rotation is x, y, z, w."""
STEP, LINEAR, CUBIC = 0, 1, 2

# Tuples stay in registers, where slices of arrays would not.
Matrix = tuple[XYZ, XYZ, XYZ]
"""Its columns."""
_IDENTITY = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)


@exact_kernel
def sample(
    times: np.ndarray,
    curves: np.ndarray,
    keys: np.ndarray,
    transforms: np.ndarray,
    parents: np.ndarray,
    nodes: np.ndarray,
    joints: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The axes, (joints, 3, 3), and the channels, (1 + times, joints, 6), whose first is at rest.

    A row of `curves` is a node, a property, an interpolation, the number of keys, and where in
    `keys` their times start; their values follow. `transforms` and `parents` are those of all
    nodes at rest, and `nodes` lists the ones that matter, parents first, from the world's node 0.
    A row of `joints` is a node and the joint's parent.

    Let G be a joint's orientation in the world with all scale taken out, C that at rest, p its
    place, and let primes mark its parent. Its channels are the offset A (p - p') and the Z, Y and X
    angles of C⁻¹ A G, where A = C' G'⁻¹. So `kinematics.forward` gives p under any scaling.
    """
    world, places = np.empty((len(parents), 3, 3)), np.empty((len(parents), 3))
    axes, turns = np.empty((len(joints), 3, 3)), np.empty((len(joints), 3, 3))
    channels = np.empty((1 + len(times), len(joints), 6))
    transforms, cursors = transforms.copy(), np.zeros(len(curves), np.int64)
    for frame in range(len(channels)):
        if frame:
            _interpolate(times[frame - 1], curves, keys, cursors, transforms)
        for node in nodes:
            matrix, place = _local(transforms, node), _vector(transforms, node)
            if node:
                above = _get(world, parents[node])
                matrix = _product(above, matrix)
                place = plus(_vector(places, parents[node]), _apply(above, place), 1.0)
            _put(world, node, matrix)
            places[node, 0], places[node, 1], places[node, 2] = place
        for j in range(len(joints)):
            node, parent = joints[j, 0], joints[j, 1]
            turn, undo, offset = _unscaled(_get(world, node)), _IDENTITY, _vector(places, node)
            _put(turns, j, turn)
            if not frame:
                _put(axes, j, turn)
            if parent >= 0:
                undo = _product(_get(axes, parent), _transposed(_get(turns, parent)))
                offset = _apply(undo, plus(offset, _vector(places, joints[parent, 0]), -1.0))
            angles = _zyx(_product(_transposed(_get(axes, j)), _product(undo, turn)))
            for k in range(3):
                before = channels[frame - 1, j, 3 + k] if frame > 1 else 0.0
                angle = angles[k] * (180 / np.pi)
                channels[frame, j, k] = offset[k]
                # Rounding hides the last bits, in which machines' arc tangents differ.
                angle += 360 * np.rint((before - angle) / 360)
                channels[frame, j, 3 + k] = np.rint(angle * 1e5) / 1e5 + 0.0
    return axes, channels


@exact_kernel
def _interpolate(
    time: float, curves: np.ndarray, keys: np.ndarray, cursors: np.ndarray, transforms: np.ndarray
) -> None:
    """Set each animated property as glTF 2.0 specifies. Times must not fall from call to call."""
    for c in range(len(curves)):
        node, start, kind = curves[c, 0], curves[c, 1], curves[c, 2]
        count, first, key = curves[c, 3], curves[c, 4], cursors[c]
        while key + 1 < count and keys[first + key + 1] <= time + 1e-6 + 1e-7 * abs(time):
            key += 1
        cursors[c] = key
        width = 4 if start == ROTATION else 3
        stride = 3 * width if kind == CUBIC else width  # a cubic key is tangent, value, tangent
        a = b = first + count + key * stride + (width if kind == CUBIC else 0)
        u = span = 0.0
        if kind != STEP and key + 1 < count and time > keys[first + key]:
            span = keys[first + key + 1] - keys[first + key]
            b, u = a + stride, (time - keys[first + key]) / span
        from_a, from_b = 1 - u, u
        if kind == CUBIC:
            from_b = u * u * (3 - 2 * u)
            from_a = 1 - from_b
        elif start == ROTATION and u > 0:
            cosine = 0.0
            for k in range(4):
                cosine += keys[a + k] * keys[b + k]
            if abs(cosine) < 0.9999 and u > 1e-4:
                angle = math.acos(abs(cosine))
                from_a, from_b = math.sin(angle - u * angle), math.sin(u * angle)
            from_b = -from_b if cosine < 0 else from_b
        for k in range(width):
            value = from_a * keys[a + k] + from_b * keys[b + k]
            if kind == CUBIC and u > 0:
                slopes = (1 - u) * keys[a + width + k] - u * keys[b - width + k]
                value += span * u * (1 - u) * slopes
            transforms[node, start + k] = value


@exact_kernel
def _local(t: np.ndarray, n: int) -> Matrix:
    """Node n's rotation and scale. The quaternion may have any length."""
    x, y, z, w, a, b, c = t[n, 3], t[n, 4], t[n, 5], t[n, 6], t[n, 7], t[n, 8], t[n, 9]
    s = 2 / (x * x + y * y + z * z + w * w + 1e-300)
    return (
        (a * (1 - s * (y * y + z * z)), a * s * (x * y + z * w), a * s * (x * z - y * w)),
        (b * s * (x * y - z * w), b * (1 - s * (x * x + z * z)), b * s * (y * z + x * w)),
        (c * s * (x * z + y * w), c * s * (y * z - x * w), c * (1 - s * (x * x + y * y))),
    )


@exact_kernel
def _unscaled(m: Matrix) -> Matrix:
    """The rotation by Gram-Schmidt, which undoes a reflection too. None for a scale of 0."""
    z = cross(m[0], m[1])
    if not dot(z, z) > 1e-200:
        return _IDENTITY
    x = plus((0.0, 0.0, 0.0), m[0], 1 / math.sqrt(dot(m[0], m[0])))
    z = plus((0.0, 0.0, 0.0), z, 1 / math.sqrt(dot(z, z)))
    return x, cross(z, x), z


@exact_kernel
def _zyx(m: Matrix) -> XYZ:
    """Euler angles in radians. X is found with Z undone, which keeps them exact in gimbal lock."""
    level = math.sqrt(m[0][0] ** 2 + m[0][1] ** 2)
    cos, sin = (m[0][0] / level, m[0][1] / level) if level > 1e-9 else (1.0, 0.0)
    x = math.atan2(sin * m[2][0] - cos * m[2][1], cos * m[1][1] - sin * m[1][0])
    return math.atan2(sin, cos), math.atan2(-m[0][2], level), x


@exact_kernel
def _vector(rows: np.ndarray, n: int) -> XYZ:
    return rows[n, 0], rows[n, 1], rows[n, 2]


@exact_kernel
def _get(stack: np.ndarray, n: int) -> Matrix:
    return (
        (stack[n, 0, 0], stack[n, 1, 0], stack[n, 2, 0]),
        (stack[n, 0, 1], stack[n, 1, 1], stack[n, 2, 1]),
        (stack[n, 0, 2], stack[n, 1, 2], stack[n, 2, 2]),
    )


@exact_kernel
def _put(stack: np.ndarray, n: int, m: Matrix) -> None:
    for k in range(3):
        stack[n, 0, k], stack[n, 1, k], stack[n, 2, k] = m[k]


@exact_kernel
def _transposed(m: Matrix) -> Matrix:
    return (m[0][0], m[1][0], m[2][0]), (m[0][1], m[1][1], m[2][1]), (m[0][2], m[1][2], m[2][2])


@exact_kernel
def _apply(m: Matrix, v: XYZ) -> XYZ:
    rows = _transposed(m)
    return dot(rows[0], v), dot(rows[1], v), dot(rows[2], v)


@exact_kernel
def _product(a: Matrix, b: Matrix) -> Matrix:
    return _apply(a, b[0]), _apply(a, b[1]), _apply(a, b[2])
