"""The manual page and the completion have what --help has."""

import re
import subprocess

import pytest


@pytest.fixture(scope="module")
def helps(qmill):
    commands = re.findall(r"^  (\w+)  ", qmill("--help").stdout, re.M)
    assert "quantize" in commands
    return {name: qmill(name, "--help").stdout for name in commands}


def flags_in(text):
    return re.findall(r"^ +(-[\w-]+)", text, re.M)


def test_the_manual_page(qmill, helps):
    groff = ["groff", "-man", "-Tascii", "-P-cbou", "-ww", "-rLL=200n"]
    done = subprocess.run(
        groff, input=qmill("--man-page").stdout, capture_output=True, text=True, check=True
    )
    assert done.stderr == ""
    _, *parts = re.split(r"^   qmill (\w+)\n", done.stdout, flags=re.M)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    assert sections.keys() == helps.keys()
    for name, text in helps.items():
        assert flags_in(sections[name]) == flags_in(text)
        assert text.splitlines()[-1].strip() in sections[name]  # the example


@pytest.fixture(scope="module")
def offers(qmill):
    script = qmill("--bash-completion").stdout + (
        'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _qmill; echo "${COMPREPLY[@]}"'
    )
    return lambda *words: subprocess.check_output(
        ["bash", "-c", script, "bash", "qmill", *words], text=True
    ).split()


def test_completion_of_commands_and_flags(helps, offers):
    assert offers("") == [*helps, "--help", "--version"]
    for name, text in helps.items():
        assert offers(name, "model.onnx", "-") == [*flags_in(text), "--help"]


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        (["qu"], ["quantize"]),
        (["quantize", "--mode", ""], ["static", "dynamic", "weight-only"]),
        (["quantize", "--mode", "="], ["static", "dynamic", "weight-only"]),
        (["quantize", "--mode", "=", "d"], ["dynamic"]),
        (["quantize", "--target", "trt"], ["trt_fp8", "trt_int8"]),
        (["targets", "trt_i"], ["trt_int8"]),
        # Bash then completes file names.
        (["quantize", "--calib", ""], []),
        (["quantize", "--resize", ""], []),
    ],
)
def test_completion_of_values(offers, words, wanted):
    assert offers(*words) == wanted
