"""Frame rates from rounded times."""

_USUAL = (24, 25, 30, 48, 50, 60, 90, 100, 120, 150, 180, 200, 240, 250, 300, 360, 480, 500)


def rate_of(step: float, slack: float) -> float:
    """The plainest rate whose frames last `step` ± `slack` seconds: 120 for 0.008333."""
    rate = 1 / step
    if not 1 <= rate <= 1e6:
        return rate
    if abs(rate - round(rate)) < 1e-9 * rate:
        return float(round(rate))
    slack = min(slack, 0.025 * step)
    usual = min(_USUAL, key=lambda other: abs(other - rate))
    plainest_first = (usual, *(round(rate, digits) for digits in range(7)))
    return next((float(plain) for plain in plainest_first if abs(1 / plain - step) <= slack), rate)
