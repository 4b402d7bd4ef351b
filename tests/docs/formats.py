from motiondb.demo import perform
from tools.scene_samples import fbx


def prepare(folder):
    (folder / "library.fbx").write_bytes(fbx(perform("walk")))
