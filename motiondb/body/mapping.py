from typing import Any


def clean_mapping(mapping: Any, points: tuple[str, ...]) -> Any:
    return None
