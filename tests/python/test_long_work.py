"""Progress, Ctrl-C and the GIL."""

import io
import os
import signal
import sys
import threading

import numpy as np
import pytest

import qmill
from graphs import Graph


def test_a_function_is_told_the_progress_and_may_stop_the_work(model, x, tmp_path):
    told = []
    qmill.quantize(model, iter(x), effort="fast", progress=lambda *each: told.append(each))
    assert {("reading", 23, 0), ("calibrating", 23, 24)} <= set(told)

    def stop(stage, done, total):
        told.append(stage)
        if stage == "calibrating":
            raise TimeoutError

    told.clear()
    with pytest.raises(TimeoutError):
        qmill.quantize(model, x, output=tmp_path / "q.onnx", progress=stop)
    assert told.count("calibrating") == 1 and not any(tmp_path.iterdir())


Terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})
Notebook = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})


@pytest.mark.parametrize(
    ("stream", "progress", "shows"),
    [
        (Terminal, None, True),
        (Notebook, None, True),
        (io.StringIO, None, False),
        (io.StringIO, True, True),
        (Terminal, False, False),
    ],
)
def test_the_bar_shows_where_somebody_watches(model, x, monkeypatch, stream, progress, shows):
    monkeypatch.setattr(sys, "stderr", stream())
    qmill.quantize(model, list(x), progress=progress)
    text = sys.stderr.getvalue()
    assert ("0/24" in text and text.endswith(" \r")) if shows else text == ""


@pytest.fixture
def no_turns():
    """Another thread then runs only when this one releases the GIL of its own accord."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    yield
    sys.setswitchinterval(usual)


def when_c_runs(action):
    """Runs the action on another thread, once the event is set and the GIL is free."""
    event = threading.Event()
    thread = threading.Thread(target=lambda: event.wait() and action(), daemon=True)
    thread.start()
    return event


def heavy():
    g = Graph()
    return g.model(g.conv(g.input([1, 64, 64, 64]), 64, 64)), g.normal(1, 64, 64, 64)


def test_a_run_releases_the_gil(no_turns):
    proto, x = heavy()
    session, ran = qmill.Session(proto, engine="reference"), []
    when_c_runs(lambda: ran.append(True)).set()
    assert not ran
    session.run(None, {"x0": x})
    assert ran


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_comes_while_c_runs_stops_the_work(no_turns, tmp_path, number):
    proto, x = heavy()
    event, reached = when_c_runs(lambda: os.kill(os.getpid(), number)), []

    def progress(stage, done, total):
        if stage == "calibrating":
            reached.append(done)
            event.set()

    usual = signal.signal(number, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            qmill.quantize(
                proto, [x] * 5000, output=tmp_path / "q.onnx", effort="fast", progress=progress
            )
        assert signal.getsignal(number) is signal.default_int_handler
    finally:
        signal.signal(number, usual)
    assert reached[-1] < 4999 and not any(tmp_path.iterdir())


def test_ctrl_c_stops_the_users_own_code_at_once(model, x, request):
    # A shell starts its background jobs with this signal ignored.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, usual))

    def builder(nodes, graph):
        signal.raise_signal(signal.SIGINT)
        went_on.append(True)

    went_on = []
    with qmill.custom_pattern_scope({"Gemm": builder}), pytest.raises(KeyboardInterrupt):
        qmill.quantize(model, np.array(x))
    assert not went_on
