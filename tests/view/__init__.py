"""The browser tests drive a Chromium from PATH, or the one that MOTIONDB_BROWSER names.

Without one they are skipped, unless CI is set. `python -m tools.screenshot` remakes the pictures in
the manual from the demo's synthetic clips.
"""
