"""A source becomes a canonical body."""

import re
from typing import NamedTuple
import numpy as np
from motiondb.body.canonical import PARTS, Body
from motiondb.body.room import Room
from motiondb.body.source import Source


class Fit(NamedTuple):
    body: Body | None
    room: Room | None
    units: str | None
    problem: str = ""


_SETS = [
    ("head", "shoulder{s} elbow{s} wrist{s} hand{s} hip{s} knee{s} ankle{s} foot{s}"),
    ("head", "{s}shoulder {s}elbow {s}wrist {s}hand {s}hip {s}knee {s}ankle {s}foot"),
    (
        "lfhd+rfhd+lbhd+rbhd",
        "{c}sho {c}elb {c}wra+{c}wrb {c}fin {c}asi+{c}psi {c}kne {c}ank {c}toe",
    ),
    ("head", "{c}humerus {c}radius {c}wrist {c}fingers {c}femur {c}tibia {c}foot {c}toes"),
    ("head", "upperarm{c} lowerarm{c} hand{c} hand{c} upperleg{c} lowerleg{c} foot{c} toes{c}"),
]


def fit(source: Source) -> Fit:
    index = {
        re.sub(r"[^a-z0-9]", "", p.lower().rpartition(":")[2]): i
        for i, p in enumerate(source.points)
    }
    for head, limbs in _SETS:
        left, right = (limbs.format(s=s, c=s[0]).split() for s in ("left", "right"))
        names = [n.split("+") for n in [head, *left[:4], *right[:4], *left[4:], *right[4:]]]
        if all(n in index for group in names for n in group):
            break
    else:
        return Fit(None, None, None, "no body among the points; give a mapping")
    p = source.positions.astype(np.float32)
    p[(p == 0).all(-1)] = np.nan
    t = np.arange(len(p))
    for k in np.flatnonzero(np.isnan(p).any((0, 2))):
        ok = ~np.isnan(p[:, k]).any(-1)
        for a in range(3 * bool(ok.any())):
            p[:, k, a] = np.interp(t, t[ok], p[ok, k, a])
    j = np.full((len(p), 20, 3), np.nan, np.float32)
    for k, group in enumerate(names):
        if seen := [index[n] for n in group if np.isfinite(p[0, index[n], 0])]:
            j[:, 3 + k] = p[:, seen].mean(1)
    for k in (7, 11, 15, 19):
        if np.isnan(j[0, k, 0]):
            j[:, k] = 1.2 * j[:, k - 1] - 0.2 * j[:, k - 2]
    j[:, 0], j[:, 2] = (j[:, 12] + j[:, 16]) / 2, (j[:, 4] + j[:, 8]) / 2
    j[:, 1] = (j[:, 0] + j[:, 2]) / 2
    size = float(np.nanmedian(np.linalg.norm(j[:, [13, 17]] - j[:, [14, 18]], axis=-1)))
    up = "+z" if "lasi" in index else "+y"
    scale = 0.41 / size
    j = (j[..., [1, 2, 0]] if up == "+z" else j) * np.float32(scale)
    parts = tuple(n for k, n in enumerate(PARTS) if np.isfinite(j[0, 4 * k : 4 * k + 4]).all())
    return Fit(Body(np.ascontiguousarray(j), parts, source.fps), Room(scale, up, False), None)
