"""Compiles the torch adapter against the torch in use, tests it, and keeps it for next time."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import torch

from opscope._imports import say

_PACKAGE = Path(__file__).parent
_SOURCES = _PACKAGE / "_shim_source"
_TORCH = Path(torch.__file__).parent
_TIMEOUT_S = 600
_RETRY_AFTER_S = 600  # long enough that a job's ranks and workers do not each try in turn
_INSTALL_COMPILER = "sudo apt-get install g++"


class Unavailable(Exception):
    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause, self.fix = cause, fix


def find_compiler() -> list[str]:
    if chosen := shlex.split(os.environ.get("CXX", "")):
        if shutil.which(chosen[0]):
            return chosen
        raise Unavailable(f"CXX names {chosen[0]}, which was not found", f"unset CXX, or {_INSTALL_COMPILER}")
    for name in ("c++", "g++", "clang++"):
        if path := shutil.which(name):
            return [path]
    raise Unavailable("no C++ compiler was found", _INSTALL_COMPILER)


def compile_command(compiler: list[str], source: Path, output: Path) -> list[str]:
    return [
        *compiler,
        *("-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-shared", "-fvisibility=hidden", "-fno-plt", "-w"),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *("-isystem", str(_TORCH / "include"), str(source), "-o", str(output)),
        *(f"-L{_TORCH / 'lib'}", "-ltorch_cpu", "-lc10"),  # no rpath: torch has loaded both already
    ]


def build(*, retry: bool = False) -> Path:
    """The adapter's library. Many processes may ask at once: one compiles, and the others wait for it."""
    name = f"torch-{torch.__version__}-{_fingerprint()}.so"
    try:
        library = _cache_folder(name) / name
        if library.is_file():
            return library
        compiler = find_compiler()
        with _locked(library.with_suffix(".lock")):
            if not library.is_file():
                _build_once(compiler, library, retry)
    except OSError as error:
        raise Unavailable(
            f"the adapter cannot be built: {error}", "export OPSCOPE_CACHE_DIR=A_WRITABLE_FOLDER"
        ) from None
    return library


def self_test(library: Path) -> None:
    script = _PACKAGE / "_boot" / "_opscope_self_test.py"
    if failure := _run([sys.executable, str(script), str(library), *map(str, sys.path)]):
        raise Unavailable(
            f"the adapter failed its self-test ({_last_error(failure)})", f"rm {library}; opscope doctor"
        )


def _build_once(compiler: list[str], library: Path, retry: bool) -> None:
    log = library.with_suffix(".log")
    header = f"{shlex.join(compiler)}\n"
    failed_lately = log.exists() and time.time() - log.stat().st_mtime < _RETRY_AFTER_S
    if retry or not failed_lately or not log.read_text().startswith(header):
        say(f"compiling the adapter for torch {torch.__version__}; this is done once")
        with tempfile.TemporaryDirectory(dir=library.parent, prefix="build-") as folder:
            draft = Path(folder, library.name)
            failure = _run(compile_command(compiler, _SOURCES / "shim.cpp", draft))
            try:
                if not failure:
                    self_test(draft)
                    draft.replace(library)
                    log.unlink(missing_ok=True)
                    return
            except Unavailable as problem:
                failure = problem.cause
        log.write_text(header + failure)
    raise Unavailable(
        f"the adapter did not build ({_last_error(log.read_text())}); the whole output is in {log}",
        "CXX=A_CXX20_COMPILER opscope doctor",
    )


def _run(command: list[str]) -> str:
    """The command's output if it fails, else nothing."""
    # PYTHONSAFEPATH would keep the self-test from its own folder.
    environment = {
        key: value for key, value in os.environ.items() if key not in ("OPSCOPE_RECORDING", "PYTHONSAFEPATH")
    }
    try:
        done = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (
        ""
        if done.returncode == 0
        else done.stdout.strip() or f"{command[0]} ended with status {done.returncode}"
    )


def _last_error(output: str) -> str:
    lines = output.strip().splitlines()
    return next((line for line in lines if "error:" in line), lines[-1])[:200]


def _fingerprint() -> str:
    """Differs between builds of torch, and not between copies of one build."""
    digest = hashlib.sha256(
        f"{torch.version.git_version} {os.uname().machine} {os.confstr('CS_GNU_LIBC_VERSION')}".encode()
    )
    for library in ("libtorch_cpu.so", "libc10.so"):
        with contextlib.suppress(OSError):
            digest.update(str((_TORCH / "lib" / library).stat().st_size).encode())
    for source in sorted(_SOURCES.iterdir()):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def _cache_folder(library_name: str) -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("OPSCOPE_CACHE_DIR") or Path(home, "opscope"))
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK) or (folder / library_name).is_file():
            return folder
    spare = Path(tempfile.gettempdir(), f"opscope-{os.getuid()}")
    spare.mkdir(mode=0o700, exist_ok=True)
    if spare.lstat().st_uid != os.getuid():  # code is loaded from here, and anyone could have made it
        raise PermissionError(f"{folder} is not writable, and {spare} belongs to another user")
    return spare


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    with path.open("w") as file:
        # Where a file system has no locks, each process builds for itself; the final rename keeps that safe.
        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
        yield
