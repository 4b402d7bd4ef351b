from typing import Any


def mirror(source: Any, up: Any) -> Any:
    raise NotImplementedError
