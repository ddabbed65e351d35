"""Takes device work from PyTorch's own profiler, in windows that are short enough to bound its memory."""

from __future__ import annotations

import _thread
import contextlib
import ctypes
import functools
import os
import tempfile
import threading
from typing import Any

import torch

from opscope import _accelerator, _capture, _kineto_trace
from opscope._imports import warn_once

WINDOW_S = 1.0  # Kineto stops at 128 MB, which takes the busiest GPU a few seconds
_PATIENCE_S = 60
_SILENT = 100

# opscope wraps the copies of these that torch.profiler calls.
_native: Any = torch._C._autograd


class Windows:
    """Kineto runs on a thread of its own: its state is per thread, and the program must not find it there."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._finished = threading.Event()

    def start(self) -> str:
        try:
            # Without CPU activity Kineto adds nothing to operators, and none is counted twice.
            settings: Any = torch.autograd.profiler.profile
            self._settings = settings(use_cpu=False, use_device=self._kind, use_kineto=True)
            self._prepare()  # the first time, Kineto complains of any thread but the one that loaded it
            _capture.prepare_windows(_accelerator.capture_query(self._kind))
            self._finished = threading.Event()
            started = threading.Event()
            _thread.start_new_thread(self._record, (started, self._finished))
        except (AssertionError, RuntimeError) as error:
            return f"Kineto cannot trace {self._kind} devices: {error}"
        started.wait(_PATIENCE_S)
        return ""

    def flush(self) -> None:
        self.stop()
        if problem := self.start():
            _give_up(problem)

    def stop(self) -> None:
        _capture.abandon_gate()
        self._finished.wait(_PATIENCE_S)

    def _prepare(self) -> None:
        _native._prepare_profiler(self._settings.config(), self._settings.kineto_activities)

    def _open(self) -> tuple[int, int]:
        opened = _capture.instant()
        _native._enable_profiler(self._settings.config(), self._settings.kineto_activities)
        return opened

    def _record(self, started: threading.Event, finished: threading.Event) -> None:
        log_level = _log_level().value
        if "KINETO_LOG_LEVEL" not in os.environ:
            _log_level().value = _SILENT  # it would print two lines for each window
        try:
            opened = self._open()
            started.set()
            goes_on = True
            while goes_on:
                goes_on = _capture.hold_operators_after(WINDOW_S)
                is_idle = _accelerator.synchronize(self._kind)
                if goes_on and not is_idle:
                    _capture.open_gate()
                    continue
                is_whole = is_idle and (_capture.keep_holding() or not goes_on)
                opened = self._turn(opened, is_whole, goes_on)
        except Exception as error:
            _give_up(repr(error))
            if _native._profiler_enabled():
                with contextlib.suppress(RuntimeError):
                    _native._disable_profiler()
        finally:
            _log_level().value = log_level
            _capture.open_gate()
            started.set()
            finished.set()

    def _turn(self, opened: tuple[int, int], is_whole: bool, goes_on: bool) -> tuple[int, int]:
        """Ends a window, and returns when the next one opened."""
        result = _native._disable_profiler()
        reopened = closed = _capture.instant()
        with tempfile.TemporaryDirectory(prefix="opscope-") as folder:
            path = os.path.join(folder, "window.json")
            result.save(path)  # it holds the GIL, so the program's threads may as well wait at the gate
            del result
            if goes_on:
                self._prepare()
                reopened = self._open()
            _capture.open_gate()
            _capture.write_window(_kineto_trace.read(os.fsencode(path)), opened, closed, is_whole)
        return reopened


def _give_up(cause: str) -> None:
    _capture.write_window(None, _capture.instant(), _capture.instant(), False)
    warn_once("DEVICE", f"device work is no longer recorded: {cause}. The program runs on.")


@functools.cache
def _log_level() -> ctypes.c_int:
    """Kineto's own variable. KINETO_LOG_LEVEL is read once, and would silence the program's profiler too."""
    try:
        library = ctypes.CDLL(os.path.join(os.path.dirname(torch.__file__), "lib", "libtorch_cpu.so"))
        return ctypes.c_int.in_dll(library, "_ZN9libkineto6Logger14severityLevel_E")
    except (OSError, ValueError):
        return ctypes.c_int()
