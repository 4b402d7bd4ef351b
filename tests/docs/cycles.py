"""The files of docs/cycles.md."""

from motiondb.demo import perform
from motiondb.formats import write
from tests.segment.walkers import walker


def prepare(folder):
    write(walker(), folder / "walk01.c3d")
    write(perform("squat"), folder / "squats.bvh")
