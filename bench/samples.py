"""Samples for the real models, made from shared photos and text, and from synthetic speech.

Each function takes a split, "calib" or "eval", and a count. The splits share no photo or sentence.
"""

import io
import subprocess
import wave
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from common import DATA, TRANSFORMERS, images_in

Array = NDArray[Any]
# For each input, a stack of samples.
Stacks = dict[str, Array]
Maker = Callable[[str, int], Stacks]

SAMPLE_RATE = 16000


def photos(split: str, count: int) -> list[Image.Image]:
    """Photos from all over the list of classes."""
    paths = images_in(DATA / "imagenet" / split)
    return [Image.open(path).convert("RGB") for path in paths[:: len(paths) // count][:count]]


def sentences(split: str, count: int) -> list[str]:
    """The first sentences of SST-2."""
    table = DATA / "sst2" / ("calib.tsv" if split == "calib" else "dev.tsv")
    return [line.split("\t")[0] for line in table.read_text().splitlines()[1 : count + 1]]


def passages(split: str, count: int, length: int) -> list[str]:
    """Evenly spaced pieces of WikiText-2."""
    text = (DATA / "wikitext2" / ("calib.txt" if split == "calib" else "test.txt")).read_text()
    return [text[index * (len(text) // count) :][:length] for index in range(count)]


def generator(split: str) -> np.random.Generator:
    return np.random.default_rng(list(split.encode()))


@dataclass(frozen=True)
class Pixels:
    """How images become an input: stretched to a size, then (pixel - mean) / std."""

    name: str
    height: int
    width: int
    mean: tuple[float, ...] = (123.675, 116.28, 103.53)
    std: tuple[float, ...] = (58.395, 57.12, 57.375)
    mode: str = "RGB"

    def stack(self, images: list[Image.Image]) -> Stacks:
        size, bgr = (self.width, self.height), self.mode == "BGR"
        images = [image.convert("RGB" if bgr else self.mode) for image in images]
        pixels = np.stack([np.atleast_3d(np.asarray(image.resize(size))) for image in images])
        values = (pixels[..., :: -1 if bgr else 1] - np.array(self.mean)) / self.std
        return {self.name: values.transpose(0, 3, 1, 2)[:, np.newaxis].astype(np.float32)}

    def __call__(self, split: str, count: int) -> Stacks:
        return self.stack(photos(split, count))


def tracked_objects(split: str, count: int) -> Stacks:
    """The middle of each photo, to be found in the whole."""
    scenes = [photo.resize((256, 256)) for photo in photos(split, count)]
    middles = [scene.crop((64, 64, 192, 192)) for scene in scenes]
    return Pixels("template", 128, 128).stack(middles) | Pixels("search", 256, 256).stack(scenes)


def digits(split: str, count: int) -> Stacks:
    """Printed digits, shifted and turned."""
    random, images = generator(split), []
    for index in range(count):
        image = Image.new("L", (28, 28))
        x, y = random.uniform(12, 16, 2)
        font = ImageFont.load_default(24)
        ImageDraw.Draw(image).text((x, y), str(index % 10), 255, font, "mm", stroke_width=0.5)
        images.append(image.rotate(random.uniform(-15, 15), Image.Resampling.BILINEAR))
    return Pixels("Input3", 28, 28, (0,), (255,), "L").stack(images)


def text_lines(split: str, count: int) -> Stacks:
    """Words on photos that are more or less faded, every other one upside down.

    Some must be hard to read, or the classifier's scores would all be exactly 0 and 1.
    """
    random = generator(split)
    images: list[Image.Image] = []
    for photo, sentence in zip(photos(split, count), sentences(split, count), strict=True):
        image = Image.blend(
            photo.resize((192, 48)), Image.new("RGB", (192, 48), "white"), random.uniform(0, 0.7)
        )
        ImageDraw.Draw(image).text((2, 4), sentence, "black", ImageFont.load_default(32))
        images.append(image.rotate(180 * (len(images) % 2)))
    return Pixels("x", 48, 192, (127.5,), (127.5,), "BGR").stack(images)


def file_ends(split: str, count: int) -> Stacks:
    """The two ends of text, JPEG and PNG files in turn."""
    files: list[list[list[int]]] = []
    for photo, passage in zip(photos(split, count), passages(split, count, 4096), strict=True):
        content = io.BytesIO(passage.strip().encode())
        if kind := (None, "JPEG", "PNG")[len(files) % 3]:
            photo.save(content := io.BytesIO(), kind)
        files.append([list(content.getvalue()[:1024] + content.getvalue()[-1024:])])
    return {"bytes": np.array(files, np.int32)}


def speak(sentence: str, random: np.random.Generator) -> Array:
    """The sentence in some voice, after a pause and over faint noise."""
    voice = random.choice(["en-us", "en-gb+f3", "en-us+m3", "en-gb+f1"])
    command = ["espeak-ng", "--stdout", "-v", voice]
    sound = subprocess.run(command, input=sentence.encode(), capture_output=True, check=True).stdout
    with wave.open(io.BytesIO(sound)) as reader:
        levels = np.frombuffer(reader.readframes(reader.getnframes()), np.int16) / 2**15
        length = len(levels) * SAMPLE_RATE // reader.getframerate()
    levels = np.fft.irfft(np.fft.rfft(levels), length) * length / len(levels)
    levels = np.pad(levels * random.uniform(0.3, 1), (SAMPLE_RATE // 4, 0))
    return (levels + random.normal(0, 0.003, len(levels))).astype(np.float32)


def speech_frames(split: str, count: int, length: int, hop: int) -> Array:
    """Overlapping frames of one stream of short phrases."""
    random, stream = generator(split), np.zeros(0, np.float32)
    phrases = (" ".join(sentence.split()[:4]) for sentence in sentences(split, 256))
    while len(stream) < length + count * hop:
        stream = np.append(stream, speak(next(phrases), random))
    return sliding_window_view(stream, length)[::hop][:count]


def waveforms(split: str, count: int) -> Stacks:
    frames = speech_frames(split, count, length=576, hop=512)
    return {"input": frames[:, np.newaxis], "sr": np.full(count, SAMPLE_RATE, np.int64)}


def spectra(split: str, count: int) -> Stacks:
    magnitudes = np.abs(np.fft.rfft(speech_frames(split, count, length=512, hop=128)))
    return {"input_2": magnitudes[:, np.newaxis, np.newaxis].astype(np.float32)}


def prepared(model: str, items: list[Any], **options: Any) -> Stacks:
    """What the model's own tokenizer or feature extractor makes of the items."""
    from transformers import AutoProcessor  # The tests run without it.

    processor = AutoProcessor.from_pretrained(TRANSFORMERS[model])
    batch = processor(items, return_tensors="np", **options)
    return {name: batch[name][:, np.newaxis] for name in batch if name != "token_type_ids"}


def padded_reviews(split: str, count: int) -> Stacks:
    texts = sentences(split, count)
    return prepared("distilbert", texts, max_length=48, padding="max_length", truncation=True)


def articles(split: str, count: int) -> Stacks:
    return prepared("gpt2", passages(split, count, 1000), max_length=64, truncation=True)


def spectrograms(split: str, count: int) -> Stacks:
    random = generator(split)
    clips = [speak(passage, random) for passage in passages(split, count, 200)]
    return prepared("whisper_tiny_encoder", clips, sampling_rate=SAMPLE_RATE)
