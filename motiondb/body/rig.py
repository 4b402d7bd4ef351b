from typing import Any

Rig = Any


def describe_rig(source: Any, fitted: Any) -> Any:
    raise NotImplementedError
