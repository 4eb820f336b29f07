"""Means and their confidence intervals, for the few dozen cases that people have."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

from mendflow.model.optimization import Estimate


def estimate(values: Sequence[float], confidence: float = 0.95) -> Estimate:
    mean, count = fmean(values), len(values)
    error = stdev(values) / math.sqrt(count) if count > 1 else abs(mean)
    reach = _student(confidence, count) * error
    return Estimate(mean=mean, low=mean - reach, high=mean + reach)


def share(scores: Sequence[float], confidence: float = 0.95) -> Estimate:
    """Wilson's interval, which stays within 0 and 1 and has a width even if all scores agree."""
    mean, count, z = fmean(scores), len(scores), _normal(confidence)
    middle = (mean + z * z / (2 * count)) / (1 + z * z / count)
    reach = z * math.sqrt(mean * (1 - mean) / count + (z / (2 * count)) ** 2) / (1 + z * z / count)
    low, high = max(middle - reach, 0), min(middle + reach, 1)
    return Estimate(mean=mean, low=min(low, mean), high=max(high, mean))


def difference(gains: Sequence[float], confidence: float = 0.95) -> Estimate:
    """Of paired scores, as Agresti and Min do: half a case is added that gains, half that loses."""
    mean, count = fmean(gains), len(gains) + 2
    middle = sum(gains) / count
    variance = (sum(gain * gain for gain in gains) + 1) / count - middle * middle
    reach = _normal(confidence) * math.sqrt(variance / count)
    low, high = max(middle - reach, -1), min(middle + reach, 1)
    return Estimate(mean=mean, low=min(low, mean), high=max(high, mean))


def luck(gains: Sequence[float]) -> float:
    """The standard error of the mean gain if each case were as likely to lose what it gained."""
    return math.sqrt(sum(gain * gain for gain in gains)) / max(len(gains), 1)


def _normal(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)


def _student(confidence: float, count: int) -> float:
    """The first terms of its expansion around the normal quantile."""
    z, freedom = _normal(confidence), max(count - 1, 1)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
