"""Ranges that a library emits through NVIDIA's own NVTX header."""

import sys
from pathlib import Path

import pytest

from harness import HOST_KINDS, Run
from native import SOURCES, call, made_once

NO_RECEIVER = "-2 " * 8 + "-2\n"


@pytest.fixture(scope="session")
def emitter(tmp_path_factory):
    folders = [Path(entry, "nvidia/cu13/include") for entry in sys.path]
    headers = next((folder for folder in folders if (folder / "nvtx3").is_dir()), None)
    if headers is None:
        pytest.skip("needs the nvidia-nvtx package")

    def make(folder):
        call("gcc", "-fPIC", f"-I{headers}", "-c", SOURCES / "nvtx_ranges.c", cwd=folder)
        call("gcc", "nvtx_ranges.o", "-pthread", "-ldl", "-o", "emitter", cwd=folder)
        call("gcc", "nvtx_ranges.o", "-pthread", "-ldl", "-shared", "-o", "emitter.so", cwd=folder)

    return made_once(tmp_path_factory, "nvtx_emitter", make) / "emitter"


def test_every_form_of_range_is_received(emitter, tmp_path):
    run = Run.of([emitter], tmp_path / "out.opscope")
    assert (run.status, run.stdout) == (0, "0 1 1 0 0 0 0 0 -1\n")
    assert run.calls("path", "range") == {
        "outer": 1,
        "outer/wide é中😀": 1,
        "outer/wide é中😀/mark": 1,
        "outer/Comm:allreduce": 1,
        "Comm:allreduce/plain": 1,
        "handed over": 1,
        "plain": 1,
    }
    info = run.info()
    assert (info["running_at_end"], info["skipped"], info["cut_short"]) == ([], {}, False)


@pytest.mark.parametrize(
    "how",
    [
        {"options": ["--no-nvtx"]},
        {"options": ["--markers", "nvtx"]},
        {"env": {"NVTX_INJECTION64_PATH": "other.so"}},
    ],
)
def test_opscope_stands_back(emitter, tmp_path, how):
    run = Run.of([emitter], tmp_path / "out.opscope", **how)
    assert (run.status, run.stdout) == (0, NO_RECEIVER) and "nothing was recorded" in run.stderr


def test_ranges_join_pytorchs_paths_even_where_they_cross_a_module(emitter, record):
    run = record(
        """
        import ctypes, sys, torch
        library = ctypes.CDLL(sys.argv[1])
        class Opener(torch.nn.Module):
            def forward(self, x):
                library.push(b"inside"); torch.sin(x); library.pop()
                library.push(b"lasting")
        x = torch.ones(1)
        library.push(b"epoch")
        Opener()(x)
        torch.cos(x)
        library.pop()
        torch.erf(x)
        library.pop()
        """,
        f"{emitter}.so",
    )
    assert set(run.calls("path", HOST_KINDS, "epoch/*")) == {
        "epoch/Opener",
        "epoch/Opener/inside",
        "epoch/Opener/inside/aten::sin",
        "epoch/Opener/lasting",
        "epoch/lasting/aten::cos",
        "epoch/aten::erf",
    }
    assert run.info()["processes"] == 1
