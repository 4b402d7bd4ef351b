from motiondb.demo import perform
from tests.docs.samples import save, session
from tests.ingest.scenes import write_takes
from tools.scene_samples import fbx


def prepare(folder):
    takes = {"Walk_Loop": perform("walk", performer=5), "Kick": perform("kick_right")}
    write_takes(folder / "library/hero.glb", takes | {"T-Pose": perform("walk")[:1]})
    (mocap := folder / "library/mocap/p1").mkdir(parents=True)
    for label, action in ("walk", "walk"), ("squat", "squat"), ("kick", "kick_left"):
        (mocap / f"{label}_neutral_01.fbx").write_bytes(fbx(perform(action)))
    save(perform("walk"), folder / "library/old/walk_final.bvh")
    (folder / "kick.fbx").write_bytes(fbx(perform("kick_left", performer=7)))
    save(session(), folder / "shoot/day1.trc")
