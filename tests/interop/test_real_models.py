"""The small models of the survey, on fewer samples. `make survey` runs them all in full."""

import dataclasses
from statistics import mean

import pytest

import common
import survey

NAMES = [name for name in survey.SUBJECTS if name not in common.TRANSFORMERS]


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize("name", NAMES)
def test_model_runs_and_keeps_up_with_the_peer(name, tmp_path):
    subject = survey.SUBJECTS[name]
    counts = tuple(max(count // 4, 2) for count in subject.counts)
    trial = survey.Trial(name, dataclasses.replace(subject, counts=counts), tmp_path)
    assert min(trial.run_qmill(trial.model).values()) > 80

    quantized = trial.quantize()
    ours, theirs = trial.measure(quantized), trial.measure_peer("MinMax")
    assert ours.work.written >= 0.9 * theirs.work.written
    assert ours.work.fused == ours.work.written
    optimized = survey.sqnr_db(trial.expected, trial.run_peer(quantized, optimized=True))
    for runtime in (ours.sqnr_db, optimized, trial.run_qmill(quantized)):
        # On so few samples, single scores and a processor's last bits move an output by decibels.
        # This catches a broken model; `make survey` is the measurement.
        leads = [min(runtime[output] - db, 20) for output, db in theirs.sqnr_db.items()]
        assert mean(leads) > -3
