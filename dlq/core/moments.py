"""The mean, spread and range of each element of a tensor, gathered batch by batch."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dlq.core.fixed import Array


@dataclass(frozen=True, eq=False)
class Moments:
    count: Array
    mean: Array
    squares: Array  # the summed squares of the distances from the mean
    low: Array
    high: Array

    @staticmethod
    def of(batch: Array) -> Moments:
        values = np.nan_to_num(batch.reshape(len(batch), -1), posinf=0, neginf=0).astype(np.float64)
        mean = values.mean(0)
        squares = np.square(values - mean).sum(0)
        return Moments(np.full(len(mean), len(values)), mean, squares, values.min(0), values.max(0))

    def merged(self, other: Moments) -> Moments:
        count, gap = self.count + other.count, other.mean - self.mean
        return Moments(
            count,
            self.mean + gap * other.count / count,
            self.squares + other.squares + gap**2 * self.count * other.count / count,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )

    def taken(self, index: Array) -> Moments:
        return Moments(*(values[index] for values in vars(self).values()))

    def pooled(self, groups: Array) -> Moments:
        """One entry for each group. `groups` numbers them from 0, for each element."""
        count = np.bincount(groups, self.count)
        mean = np.bincount(groups, self.mean * self.count) / count
        squares = np.bincount(groups, self.squares + self.count * (self.mean - mean[groups]) ** 2)
        low, high = np.full(len(count), np.inf), np.full(len(count), -np.inf)
        np.minimum.at(low, groups, self.low)
        np.maximum.at(high, groups, self.high)
        return Moments(count, mean, squares, low, high)

    def with_least_spread(self, share: float) -> Moments:
        least = self.count * (share * self.magnitude) ** 2
        return replace(self, squares=np.maximum(self.squares, least))

    @property
    def spread(self) -> Array:
        """The standard deviation, or a tenth of the range where values rarely move."""
        return np.maximum(np.sqrt(self.squares / self.count), (self.high - self.low) / 10)

    @property
    def magnitude(self) -> Array:
        return np.maximum(-self.low, self.high)
