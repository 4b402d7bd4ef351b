"""Frame rates from rounded times."""

_USUAL = (24, 25, 30, 48, 50, 60, 90, 100, 120, 150, 180, 200, 240, 250, 300, 360, 480, 500)


def rate_of(step: float, slack: float) -> float:
    """The plainest rate whose frames last `step` ± `slack` seconds: 120 for 0.008333."""
    rate = 1 / step
    if not 1 <= rate <= 1e6:
        return rate
    usual = float(min(_USUAL, key=lambda other: abs(other - rate)))
    # Each guess, and by what share of the step it may be off.
    guesses = [(round(rate, 2), 1e-9), (usual, 0.025), *((round(rate, n), 0.005) for n in range(7))]
    fits = (guess for guess, share in guesses if abs(1 / guess - step) <= min(slack, share * step))
    return next(fits, rate)
