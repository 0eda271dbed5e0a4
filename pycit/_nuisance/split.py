"""One division of the rows into a training and a test part."""

from dataclasses import dataclass
from typing import Literal
from zlib import crc32

from pycit._base import Rows, child_seed
from pycit._data import Sample

Part = Literal["train", "test"]
PARTS: tuple[Part, Part] = ("train", "test")


@dataclass(frozen=True)
class Split:
    sample: Sample
    rows: dict[Part, Rows]
    train: Sample
    test: Sample
    seed: int

    @classmethod
    def of(cls, sample: Sample, rows: tuple[Rows, Rows], seed: int) -> "Split":
        train, test = (sample if isinstance(some, slice) else sample.take(some) for some in rows)
        return cls(sample, dict(zip(PARTS, rows, strict=True)), train, test, seed)

    @classmethod
    def whole(cls, sample: Sample, seed: int) -> "Split":
        """Every row in both parts."""
        return cls.of(sample, (slice(None), slice(None)), seed)

    def part(self, part: Part) -> Sample:
        return self.train if part == "train" else self.test

    def stream(self, label: str) -> int:
        """The seed of one use of randomness on this split."""
        return child_seed(self.seed, crc32(label.encode()))
