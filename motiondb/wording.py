"""Amounts, as the terminal and the viewer word them."""


def counted(count: int, noun: str) -> str:
    """Such as "1 clip" and "1,200 clips"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size(count: float) -> str:
    """Bytes, as people read them."""
    step, unit = (1e9, "GB") if count >= 1e9 else (1e6, "MB") if count >= 1e6 else (1e3, "kB")
    return f"{count / step:,.1f} {unit}"
