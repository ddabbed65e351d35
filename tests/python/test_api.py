import json
import os
import subprocess
import sys

import pytest
import torch

import opscope
from harness import ask, calls

X = torch.ones(2)


def test_answers_equal_the_command_lines(tmp_path):
    with opscope.profile(tmp_path / "out") as profile:
        torch.nn.Linear(2, 2)(X).sum().backward()
    table = opscope.load(tmp_path / "out").top(["module", "name"], sort="calls", limit=5)
    expected = ask("top", profile.path, "--by", "module,name", "--sort", "calls", "--limit", "5")
    assert table.rows == expected["rows"] and json.loads(table.to_json()) == expected and len(table) == 5
    assert profile.tree(ops=True).rows == ask("tree", profile.path, "--ops")["rows"]
    assert profile.info() == ask("info", profile.path)
    assert set(profile.info()) == set(opscope.Info.__annotations__)
    frame = table.to_pandas()
    assert frame.to_dict("records") == table.rows and frame["calls"].dtype == "int64"
    assert str(table).splitlines()[0].split()[:3] == ["module", "name", "calls"] and "Linear" in str(profile)


def test_only_the_block_is_recorded_and_a_temporary_recording_goes_with_its_object():
    environment = dict(os.environ)
    torch.sin(X)
    with opscope.profile() as profile:
        torch.cos(X)
    torch.sin(X)
    assert calls(profile) == {"aten::cos": 1} and dict(os.environ) == environment
    path = profile.path
    del profile
    assert not path.exists()


def test_profiles_nest():
    with opscope.profile() as outer:
        torch.sin(X)
        with opscope.profile(shapes=True) as inner:
            torch.cos(X)
        torch.erf(X)
        assert calls(inner, "name,shape") == {("aten::cos", "float32[2]"): 1} and inner.top().warnings == []
    assert calls(outer) == {"aten::sin": 1, "aten::cos": 1, "aten::erf": 1}


def test_a_profile_inside_opscope_run(record, tmp_path):
    run = record("""
        import subprocess, sys, torch, opscope
        x = torch.ones(1)
        with opscope.profile("inner") as profile:
            torch.cos(x)
        torch.sin(x)
        print([row["name"] for row in profile.top()])
    """)
    assert run.stdout == "['aten::cos']\n" and {"aten::cos", "aten::sin"} < set(run.calls())
    assert calls(opscope.load(tmp_path / "inner")) == {"aten::cos": 1}


def test_processes_started_in_the_block_are_followed():
    with opscope.profile() as profile:
        subprocess.run(
            [sys.executable, "-c", "import opscope\nwith opscope.range('child'): pass"], check=True
        )
    assert calls(profile, kind="range") == {"child": 1}


def test_an_exception_leaves_the_block_and_the_recording_whole():
    with pytest.raises(ZeroDivisionError), opscope.profile() as profile:
        torch.cos(X)
        raise ZeroDivisionError
    assert calls(profile) == {"aten::cos": 1} and not profile.info()["cut_short"]


def test_annotations_do_nothing_outside_a_recording():
    @opscope.range("twice")
    def twice(value):
        opscope.step()
        return 2 * value

    assert twice(4) == 8
    with opscope.profile() as profile:
        twice(X)
    assert calls(profile, "path", kind="range") == {"twice": 1}


def test_an_unwritable_folder_warns_and_the_block_runs(capfd):
    with opscope.profile("/proc/no/such/folder") as profile:
        result = torch.cos(X)
    assert result.shape == (2,) and capfd.readouterr().err.count("opscope: warning") == 1
    with pytest.raises(opscope.Error, match="nothing was recorded"):
        profile.top()


def test_errors_name_the_cause_and_the_next_step(tmp_path):
    with opscope.profile(tmp_path / "out") as profile, pytest.raises(opscope.Error, match="has not ended"):
        profile.top()
    with pytest.raises(opscope.Error, match="overwrite=True"), opscope.profile(tmp_path / "out"):
        pass
    with pytest.raises(opscope.Error, match=r"unknown key 'layer'.*module"):
        profile.top(by="layer")
    with pytest.raises(opscope.Error, match="does not exist"):
        opscope.load(tmp_path / "absent")
    with pytest.raises(TypeError, match="needs a name"):
        opscope.range(3)


def test_analysis_needs_no_torch(tmp_path):
    with opscope.profile(tmp_path / "out"):
        torch.cos(X)
    program = "import sys; sys.modules['torch'] = None; import opscope; "
    program += f"print(opscope.load('{tmp_path}/out').top()[0]['name'])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "aten::cos\n"
