"""Comparisons whose tolerance is the sampling error of independent subjects or cycles."""

import numpy as np

Z = 4.5
"""Standard errors allowed. Chance goes beyond it once in about 150,000 comparisons."""


def standard_error(sample):
    return np.std(sample, axis=0, ddof=1) / np.sqrt(len(sample))


def assert_mean(sample, expected, rounding=0.0):
    """`rounding` is how far the expected value itself may be from the truth."""
    mean = np.mean(sample, axis=0)
    allowed = Z * standard_error(sample) + rounding
    assert np.all(abs(mean - expected) <= allowed), f"{mean} is not {expected} ± {allowed}"


def assert_same_mean(first, second):
    assert_mean(first, np.mean(second, axis=0), Z * (_joint_error(first, second) - standard_error(first)))


def assert_greater(first, second):
    high, low, needed = np.mean(first, axis=0), np.mean(second, axis=0), Z * _joint_error(first, second)
    assert np.all(high - low > needed), f"{high} does not exceed {low} by {needed}"


def _joint_error(first, second):
    return np.hypot(standard_error(first), standard_error(second))
