"""The share of a GPT-2 step that profiling code takes, by sampling. It resolves far less than timing can."""

import os
import re
import shutil
import subprocess
import tempfile
import time

import models
import opscope
import report

# opscope, its adapter, and what torch runs only when there is a callback.
PROFILING_CODE = re.compile(r"_capture\.|torch-\d.*\.so|RecordFunction|StepCallbacks|WithDispatchKeySlowPath")


def run(_scale: float) -> None:
    report.heading("GPT-2 small training step, sampled by perf")
    if not shutil.which("perf"):
        report.line("skipped", "perf is not installed (Debian: linux-perf)")
        return
    work = models.gpt2_training()
    with tempfile.TemporaryDirectory() as folder, opscope.profile():
        work()
        data = f"{folder}/perf.data"
        command = [
            "perf",
            "record",
            "-q",
            "-e",
            "cpu-clock",
            "-F",
            "5000",
            "-o",
            data,
            "-p",
            str(os.getpid()),
        ]
        with subprocess.Popen(command) as perf:
            time.sleep(1)
            for _ in range(3):
                work()
            perf.terminate()
        command = ["perf", "script", "-i", data, "-F", "ip,sym,dso"]
        samples = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    if not samples:
        report.line("skipped", "perf took no samples; see kernel.perf_event_paranoid")
        return
    ours = sum(bool(PROFILING_CODE.search(sample)) for sample in samples)
    report.line("in profiling code", f"{ours / len(samples):.2%} of {len(samples):,} samples")
