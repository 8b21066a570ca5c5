"""The models of `make accuracy`, with their samples and, where they have them, their labels."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import peer
import samples
import survey
from common import DATA, TRANSFORMERS, images_in, preprocessing_of
from survey import Subject


def spread_images(split: str, count: int) -> list[Path]:
    paths = images_in(DATA / "imagenet" / split)
    return [paths[index * len(paths) // count] for index in range(count)]


@dataclass(frozen=True)
class Photos:
    """ImageNet photos as a classifier was trained to see them."""

    model: str
    port: str = "input"

    def __call__(self, split: str, count: int) -> samples.Stacks:
        how = preprocessing_of(survey.path_of(self.model))
        images = [peer.load_image(path, how) for path in spread_images(split, count)]
        return {self.port: np.stack(images)}


SHARED = [name for name in survey.SUBJECTS if name not in TRANSFORMERS]
MOBILENETS = ["mobilenet_v1_025_128", "mobilenet_v1_025_leaky"]

# Beside the peers, which are slow on the large models.
SUBJECTS = {name: survey.SUBJECTS[name] for name in SHARED} | {
    **{name: Subject(Photos(name), (128, 100)) for name in MOBILENETS},
    "resnet18": Subject(Photos("resnet18"), (64, 50)),
    "resnet50": Subject(Photos("resnet50"), (32, 30)),
    "vit_b16": Subject(Photos("vit_b16", "pixel_values"), (16, 12)),
    "distilbert": Subject(samples.padded_reviews, (64, 512)),
    "gpt2": Subject(samples.articles, (16, 4)),
}

# Samples to calibrate on and to measure top-1 on.
LABELLED = {
    **dict.fromkeys([*MOBILENETS, "resnet18", "resnet50"], (128, 600)),
    "vit_b16": (32, 150),
    "distilbert": (128, 872),
}


def labelled(name: str) -> tuple[Subject, list[int]]:
    """With the true classes of the samples to measure on."""
    subject = replace(SUBJECTS[name], counts=LABELLED[name])
    count = subject.counts[1]
    if not isinstance(subject.make, Photos):
        rows = (DATA / "sst2" / "dev.tsv").read_text().splitlines()[1 : count + 1]
        return subject, [int(row.split("\t")[1]) for row in rows]
    lines = (DATA / "imagenet" / "eval" / "labels.txt").read_text().splitlines()
    classes = dict(line.rsplit(maxsplit=1) for line in lines)
    return subject, [int(classes[path.name]) for path in spread_images("eval", count)]
