"""The EventTracer, built against the real executorch package and checked against its own tracer."""

import json
import os
import sys
from collections import Counter

import pytest

from harness import HOST_KINDS, Run, ask
from native import PROJECT, SOURCES, call, made_once, sdk_flags

PYTHON = os.environ.get("EXECUTORCH_PYTHON", "")
pytestmark = pytest.mark.skipif(not PYTHON, reason="EXECUTORCH_PYTHON names no Python that has executorch")


@pytest.fixture(scope="session")
def package():
    return call(PYTHON, "-c", "import executorch; print(list(executorch.__path__)[0], end='')")


@pytest.fixture(scope="session")
def built(tmp_path_factory, package):
    def make(folder):
        prefixes = f"-DCMAKE_PREFIX_PATH={sys.prefix};{package}"
        call("cmake", "-S", PROJECT / "examples" / "executorch", "-B", folder, "-G", "Ninja", prefixes)
        call("cmake", "--build", folder)
        call(PYTHON, SOURCES / "export_model.py", cwd=folder)

    return made_once(tmp_path_factory, "executorch_host", make)


@pytest.mark.parametrize("name", ["portable", "xnnpack"])
def test_the_example_host_records_what_executorchs_own_tracer_does(built, tmp_path, name):
    truth = json.loads((built / f"{name}.json").read_text())
    run = Run.of([built / "host", built / f"{name}.pte", "5"], tmp_path / "host.opscope")
    assert run.status == 0, run.stderr
    assert float(run.stdout.split()[-1]) == pytest.approx(truth["output"], abs=1e-4)

    expected = Counter()
    for event, instruction, runs in truth["events"]:
        expected[event, "" if event.startswith(("Method::", "Program::")) else str(instruction)] += runs
    assert run.calls("name,instruction", HOST_KINDS) == expected
    assert any(event == "DELEGATE_CALL" for event, _ in expected) == (name == "xnnpack")
    assert run.calls("path,step") == Run(built / f"{name}.etdp", 0, "", "").calls("path,step")

    rows = {row["path"]: row for row in run.rows("path", HOST_KINDS, "Method::execute*")}
    assert all(0 <= row["self_ns"] <= row["total_ns"] for row in rows.values())
    whole = rows["Method::execute"]["total_ns"]
    assert sum(row["self_ns"] for row in rows.values()) == pytest.approx(whole, rel=0.05)
    assert run.info()["skipped"] == {}


def test_the_calls_that_other_delegates_make(package, tmp_path):
    headers = [f"-I{package}/include", f"-I{package}/include/executorch/runtime/core/portable_type/c10"]
    runtime = [
        f"{package}/lib/libexecutorch.so",
        f"-Wl,-rpath,{package}/lib",
        "-DC10_USING_CUSTOM_GENERATED_MACROS",
    ]
    source = SOURCES / "executorch_calls.cpp"
    call("g++", "-std=c++17", source, "-o", tmp_path / "calls", *headers, *runtime, *sdk_flags())
    run = Run.of([tmp_path / "calls"], tmp_path / "calls.opscope")
    assert run.status == 0, run.stderr
    delegate = "Method::execute/instruction 1:4/DELEGATE_CALL"
    rows = {row["path"]: row for row in ask("top", run.recording, "--by", "path", "--memory")["rows"]}
    assert set(rows) == {delegate + inner for inner in ("", "/0", "/named", "/9")}
    assert rows[f"{delegate}/9"]["total_ns"] == 2_000_000
    assert rows[delegate]["self_ns"] <= rows[delegate]["total_ns"] - 2_000_000
    assert rows[delegate]["allocated_bytes"] == 128
    assert [(row["name"], row["last"]) for row in ask("counters", run.recording)["rows"]] == [
        ("allocated: arena", 128)
    ]
