"""Simulated tables for the demo, the tutorials and your own experiments.

Every value comes from a seeded random generator: no row describes a real person or policy.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from iwls.basics import Floats
from iwls.errors import IwlsError

__all__ = ["book_club", "clinic", "motor_policies"]

# Each level's share of the policies, and its relativities for claim frequency and claim size.
_RATING_FACTORS = {
    "coverage": {"basic": (0.55, 1.0, 1.0), "partial": (0.3, 0.9, 1.1), "full": (0.15, 0.85, 1.45)},
    "fuel": {"petrol": (0.65, 1.0, 1.0), "diesel": (0.35, 1.2, 1.0)},
    "region": {
        "country": (0.3, 1.0, 1.0),
        "town": (0.35, 1.15, 1.0),
        "city": (0.25, 1.4, 1.1),
        "capital": (0.1, 1.8, 1.25),
    },
    "use": {"private": (0.9, 1.0, 1.0), "work": (0.1, 1.0, 1.0)},
}


def book_club(*, seed: int = 0) -> pd.DataFrame:
    """Simulate 1,300 customers of a book club who were offered an art book.

    Purchases of children's books depend on `last` and, with opposite signs for women and men,
    weakly on `amount`.

    Args:
        seed: Another seed gives another sample from the same process.

    Returns:
        A table with `choice` (bought the book: no or yes), `gender`, `amount` (money spent), `freq`
        (purchases), `last` and `first` (months since the last and the first purchase), and the
        books bought in each category: `child`, `youth`, `cook`, `diy` and `art`.
    """
    rows, random = 1300, _generator(seed)
    male = random.random(rows) < 0.65
    last = np.where(random.random(rows) < 0.6, random.integers(1, 3, rows), random.integers(2, 13, rows))
    freq = 2 * np.minimum(random.geometric(0.17, rows), 18)
    first = last + np.round(freq * random.uniform(0.5, 1.5, rows) + last * random.uniform(0, 3, rows))
    amount = np.round(random.uniform(15, 300, rows) + 13 * last)
    child = random.poisson(
        np.exp(-1.45 + 0.2 * last + np.where(male, 0.3 - 0.0005 * amount, 0.0012 * amount))
    )
    rates = {"youth": 0.11, "cook": 0.24, "diy": 0.12, "art": 0.12}
    books = {name: random.poisson(rate * last) for name, rate in rates.items()}
    taste = 1.1 * books["art"] - 0.3 * books["cook"] - 0.7 * books["diy"] - 0.25 * child
    bought = (
        random.logistic(size=rows) < -0.3 - 0.8 * male + 0.0015 * amount - 0.08 * freq + 0.2 * last + taste
    )
    return pd.DataFrame(
        {
            "choice": np.where(bought, "yes", "no"),
            "gender": np.where(male, "male", "female"),
            "amount": amount.astype(np.int64),
            "freq": freq,
            "last": last,
            "first": first.astype(np.int64),
            "child": child,
            **books,
        }
    )


def motor_policies(rows: int = 50_000, *, seed: int = 0) -> pd.DataFrame:
    """Simulate a year of motor insurance policies, with Poisson claim counts and Gamma claim sizes.

    Frequency is highest for young drivers and rises with `bonus_malus` and `power`. Size rises with
    `power` and falls with `vehicle_age`. `use` has no effect on either.

    Args:
        rows: The number of policies.
        seed: Another seed gives another sample from the same process.

    Returns:
        A table with `exposure` (years insured), `claims` (their number), `amount` (their total cost,
        0 without a claim), the rating factors `coverage`, `fuel`, `region` and `use`, and the numbers
        `driver_age`, `vehicle_age`, `power` (kW) and `bonus_malus` (0 is the best record).
    """
    _require_whole("rows", rows, 1)
    random = _generator(seed)
    exposure = np.where(random.random(rows) < 0.75, 1.0, random.uniform(0.02, 1, rows).round(2))
    driver_age = 18 + np.round(70 * random.beta(2, 3, rows)).astype(np.int64)
    vehicle_age = random.binomial(25, random.beta(2, 5, rows))
    power = np.round(random.lognormal(np.log(70), 0.3, rows)).astype(np.int64)
    bonus_malus = random.binomial(22, random.beta(0.6, 2 + (driver_age - 18) / 15))
    frequency = 0.07 * np.exp(0.9 * np.exp((18 - driver_age) / 9) + 0.06 * bonus_malus) * (power / 70) ** 0.3
    size = 1500 * np.exp(-0.02 * vehicle_age) * (power / 70) ** 0.4
    factors = {}
    for name, levels in _RATING_FACTORS.items():
        factors[name], relativities = _rating_factor(random, levels, rows)
        frequency, size = frequency * relativities[:, 0], size * relativities[:, 1]
    claims = random.poisson(exposure * frequency)
    shape = 1.5
    return pd.DataFrame(
        {
            "exposure": exposure,
            "claims": claims,
            "amount": np.ceil(random.gamma(shape * claims, size / shape)),
            **factors,
            "driver_age": driver_age,
            "vehicle_age": vehicle_age,
            "power": power,
            "bonus_malus": bonus_malus,
        }
    )


def clinic(*, seed: int = 0) -> pd.DataFrame:
    """Simulate 600 patients in a trial of a drug against infection.

    The drug lowers the risk; age and smoking raise it. Patients of one doctor resemble each other.
    All eight patients of ward C are infected, so a model with `ward` is separated.

    Args:
        seed: Another seed gives another sample from the same process.

    Returns:
        A table with `infected` (0 or 1), `treatment` (control or drug), `age`, `smoker` (no or yes),
        `ward` (A, B or C) and `doctor` (30 clusters).
    """
    rows, doctors, random = 600, 30, _generator(seed)
    doctor = random.integers(doctors, size=rows)
    drug, smoker = random.random(rows) < 0.5, random.random(rows) < 0.3
    age = 20 + np.round(70 * random.beta(3, 2.5, rows)).astype(np.int64)
    ward = random.choice(["A", "B"], rows)
    ward[random.choice(rows, 8, replace=False)] = "C"
    log_odds = -0.9 - 0.8 * drug + 0.035 * (age - 60) + 0.6 * smoker + 0.3 * (ward == "B")
    infected = random.logistic(size=rows) < log_odds + random.normal(0, 0.5, doctors)[doctor]
    return pd.DataFrame(
        {
            "infected": (infected | (ward == "C")).astype(np.int64),
            "treatment": np.where(drug, "drug", "control"),
            "age": age,
            "smoker": np.where(smoker, "yes", "no"),
            "ward": ward,
            "doctor": [f"D{number + 1:02}" for number in doctor],
        }
    )


def _rating_factor(
    random: np.random.Generator, levels: Mapping[str, tuple[float, float, float]], rows: int
) -> tuple["pd.Categorical[str]", Floats]:
    """Draw each policy's level, and give its two relativities."""
    table = np.array(list(levels.values()))
    codes = random.choice(len(levels), rows, p=table[:, 0])
    return pd.Categorical.from_codes(codes, pd.Index(list(levels))), table[codes, 1:]


def _generator(seed: int) -> np.random.Generator:
    _require_whole("seed", seed, 0)
    return np.random.default_rng(seed)


def _require_whole(name: str, value: int, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise IwlsError(f"{name} must be a whole number of {least} or more, not {value!r}.")
