"""The checks of `opscope doctor` that only Python can make. Each is a line of tab-separated fields."""

from __future__ import annotations

import os
import sys

import _opscope_loader


def report(check: str, status: str, detail: str, fix: str = "") -> None:
    print(*(" ".join(field.split()) for field in (check, status, detail, fix)), sep="\t", flush=True)


def check_python() -> bool:
    detail = f"{sys.version.split()[0]} at {sys.executable}"
    try:
        _opscope_loader.load()
    except ImportError as error:
        report(
            "python", "failed", f"{detail} cannot load opscope: {error}", _opscope_loader.install_command()
        )
        return False
    report("python", "ok", detail)
    return True


def check_torch() -> bool:
    try:
        import torch
    except Exception as error:
        detail = f"{error}; recordings can be read, and torch is needed only to make them"
        report("torch", "warning", detail, f"{sys.executable} -m pip install torch")
        return False
    report("torch", "ok", f"{torch.__version__} at {os.path.dirname(torch.__file__)}")
    return True


def check_adapter() -> None:
    from opscope import _fallback, _shim

    try:
        report("compiler", "ok", " ".join(_shim.find_compiler()))
    except _shim.Unavailable as problem:
        report("compiler", "warning", problem.cause, problem.fix)
    try:
        library = _shim.build(retry=True)
        _shim.self_test(library)
    except _shim.Unavailable as problem:
        report("adapter", "failed", f"{problem.cause}. {_fallback.LIMITS}", problem.fix)
    else:
        report("adapter", "ok", f"recorded a test model correctly; {library}")


if __name__ == "__main__":
    os.environ.pop("OPSCOPE_RECORDING", None)
    if check_python() and check_torch():
        check_adapter()
    print("done")
