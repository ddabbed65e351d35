"""`opscope metrics` on small workloads whose answers can be worked out by hand."""

import gzip
import json

import pytest

import opscope
from harness import ask
from rocm_files import (
    T0,
    call,
    database,
    dispatch,
    long_rows,
    metric_rows,
    number,
    refusal,
    run_metrics,
    times,
    values,
    workload,
    write_csv,
)

GEMM, FILL = "void blas::gemm<Tile<float, 2>, 64>(float*, int)", "fill"
ROWS = [
    dispatch(0, GEMM, 1001, SQ_INSTS=100, SQ_WAVES=10, SQ_INSTS_SALU=40),
    dispatch(1, FILL, 7, SQ_INSTS=2, SQ_WAVES=1, SQ_INSTS_SALU=1),
    dispatch(2, GEMM, 2001, gpu=3, SQ_INSTS=900, SQ_WAVES=30, SQ_INSTS_SALU=60),
]
COUNTERS = ("SQ_INSTS", "SQ_WAVES", "SQ_INSTS_SALU")
PER_WAVE = "Instructions per wavefront"

ROCPROF_PANEL = """
Panel Config:
  id: 4200
  title: Mine
  metrics_description: {Work: What was done.}
  data source:
  - raw_csv_table: {id: 4299, source: sysinfo.csv}
  - metric_table:
      id: 4201
      title: Rates
      header: {metric: Metric, avg: Avg, peak: Peak, pop: Percent of Peak, kind: Type, unit: Unit}
      metric:
        Work:
          value: AVG((SQ_INSTS
            / $denom))
          peak: 668
          pop: true
          kind: Read
          unit: (INSTR  + $normUnit)
        Time: {avg: MAX(End_Timestamp - Start_Timestamp), peak: None, pop: false, kind: x, unit: ns}
        Spread: {avg: STD(NOT_COLLECTED), peak: 1/0, pop: None, kind: x, unit: Instr/wavefront}
  - metric_table:
      id: 4202
      title: Channels
      header: {metric: Channel, expr: Expression}
      cli_style: simple_box
      metric:
        "::_1": {expr: "TCC_HIT[::_1]"}
        placeholder_range: {"::_1": $total_l2_chan}
"""


@pytest.fixture
def folder(tmp_path):
    return workload(tmp_path / "w", ROWS)


def report(*words):
    return [list(row.values()) for row in metric_rows(*words)]


def test_the_ratio_of_sums_stands_beside_the_mean_of_ratios(folder):
    rows = metric_rows(folder, "-b", "7.2.2")
    assert list(rows[0]) == ["metric_id", "metric_name", "column", "value", "unit"]
    assert {row["column"]: number(row["value"]) for row in rows if row["metric_id"] == "7.2.2"} == {
        "Avg": (10 + 2 + 30) / 3,
        "Ratio of sums": 1002 / 41,
        "Min": 2,
        "Max": 30,
    }


def test_timestamps_above_2_to_the_53_stay_exact(folder, tmp_path):
    assert values(folder, metric="Duration", by="dispatch") == {"0": 1001, "1": 7, "2": 2001}
    spelled = {"Start_Timestamp": "1.3386742234691895e+16", "End_Timestamp": f"{T0 + 2}.5"}
    assert values(workload(tmp_path / "e", [{**ROWS[0], **spelled}]), metric="Duration") == 2.5


@pytest.mark.parametrize(
    ("flags", "mean"),
    [
        ("-k 0", 20),
        ("-k 1", 2),
        ("-k 0,1", 14),
        ("-d 0 1", 6),
        ("-d >0", 16),
        ("-d > 1", 30),
        ("--gpu-id 3", 30),
        ("-d 1 -k 0", 2),
        ("--gpu-id 0 -k 0", 10),
    ],
)
def test_filters(folder, flags, mean):
    assert values("-p", folder, *flags.split(), metric=PER_WAVE) == mean


def test_dispatches_are_chosen_by_id_and_not_by_position(tmp_path):
    folder = workload(tmp_path, ROWS[::-1])
    assert values(folder, "-d", "2", metric=PER_WAVE) == 30


def test_normalisation_and_time_units(folder):
    assert values(folder, "-n", "per_wave", metric="Scalar instructions") == pytest.approx((4 + 1 + 2) / 3)
    assert values(folder, "-n", "per_second", "-d", "1", metric="Scalar instructions") == pytest.approx(
        1e9 / 7
    )
    rows = report(folder, "-t", "us", "--decimal", "3", "-n", "per_wave")
    assert ["0.1.0", GEMM, "Sum(us)", "3.002", "us"] in rows
    assert ["7.2.0", "Duration", "Max", "2.001", "us"] in rows
    assert ["7.2.2", PER_WAVE, "Max", "30.000", "instructions"] in rows
    assert ["10.1.2", "Scalar instructions", "Max", "4.000", "instructions per wave"] in rows


def test_by_name_pools_all_of_a_kernels_dispatches(folder):
    assert values(folder, metric=PER_WAVE, by="name") == {GEMM: 20, FILL: 2}
    assert values(folder, metric=PER_WAVE, column="Ratio of sums", by="name") == {GEMM: 25, FILL: 2}
    short = values(folder, "--kernel-verbose", "1", metric=PER_WAVE, by="name")
    assert [name.partition("(")[0] for name in short] == ["void gemm", FILL]
    text = run_metrics(folder, "--by", "name", "-b", "7.2.2").stdout
    assert text.splitlines()[-1].split()[-3:] == ["25.00", "2.00", "instructions"]


def test_the_python_api_gives_the_commands_answer(folder):
    table = opscope.metrics(folder, by="name", block=["7.2.2"], dispatch=[0, 1], builtin=True)
    flags = (folder, "--by", "name", "-b", "7.2.2", "-d", "0,1")
    assert table.rows == json.loads(run_metrics(*flags, "--format", "json").stdout)["rows"]
    assert f"{table}\n" == run_metrics(*flags).stdout
    with pytest.raises(opscope.Error, match="no kernel 5"):
        opscope.metrics(folder, kernel=5)


def test_lists(folder):
    assert {row[0] for row in report(folder, "--list-stats")} == {"0.1.0", "0.1.1", "0.2.0", "0.2.1", "0.2.2"}
    assert {row[0] for row in report(folder, "--list-stats", "--max-stat-num", "1")} == {"0.1.0", "0.2.0"}
    assert ["1.1.1", "gpu_arch", "Value", "gfx942", ""] in report(folder, "-b", "1")
    assert "* 0.1.1  fill" in run_metrics(folder, "-k", "1", "-b", "0").stdout
    assert metric_rows(folder, "--list-metrics") == metric_rows("--list-metrics", "gfx942")


@pytest.mark.parametrize("architecture", ["gfx908", "gfx90a", "gfx942", "gfx950"])
def test_builtin_metrics_have_a_unit_a_meaning_and_one_id(architecture):
    rows = metric_rows("--list-metrics", architecture)
    newest = {row["metric_id"]: row["metric_name"] for row in metric_rows("--list-metrics", "gfx950")}
    assert len({row["metric_name"] for row in rows}) == len(rows) >= 100
    assert all(
        row["unit"] and row["meaning"] and newest[row["metric_id"]] == row["metric_name"] for row in rows
    )


def test_a_missing_counter_blanks_only_the_metrics_that_need_it(folder):
    answer = json.loads(run_metrics(folder, "-b", "7.2.2", "7.2.3", "--format", "json").stdout)
    means = [row for row in answer["rows"] if row["column"] == "Avg"]
    assert [(row["value"], row.get("missing")) for row in means] == [(14, None), (None, ["SQ_WAVE_CYCLES"])]
    assert answer["warnings"] == [
        "metric 7.2.3 'Resident cycles' is blank for want of these counters: SQ_WAVE_CYCLES"
    ]
    for by in ([], ["--by", "name"]):
        assert "7.2.3 Resident cycles needs SQ_WAVE_CYCLES" in run_metrics(folder, "-b", "7.2.3", *by).stdout


def test_specs_are_derived_corrected_or_reported_missing(tmp_path):
    folder = workload(tmp_path, ROWS, max_sclk=0)
    assert values(folder, metric="Fabric read bandwidth", column="Peak") == pytest.approx(5324.8)
    assert values(folder, metric="Vector FLOP rate", column="Peak") is None
    assert "max_sclk:VALUE" in run_metrics(folder).stderr
    corrected = "max_sclk:1000MHz, cu_per_gpu:10"
    assert values(folder, "--specs-correction", corrected, metric="Vector FLOP rate", column="Peak") == 1280


def version_1(folder):
    names = {"Dispatch_ID": "Index", "GPU_ID": "gpu-id", "Kernel_Name": "KernelName", "Grid_Size": "grd"}
    names |= {"Start_Timestamp": "BeginNs", "End_Timestamp": "EndNs"}
    write_csv(folder / "pmc_perf.csv", [{names.get(k, k): v for k, v in row.items()} for row in ROWS])


def wide_passes(folder):
    def one_pass(rows, counter, longer):
        kept = [{k: v for k, v in row.items() if k == counter or k not in COUNTERS} for row in rows]
        return [{**row, "End_Timestamp": row["End_Timestamp"] + longer} for row in kept]

    write_csv(folder / "pmc_perf_0.csv", one_pass(ROWS, "SQ_INSTS", -3))
    write_csv(folder / "pmc_perf_1.csv", one_pass([ROWS[1], ROWS[0], ROWS[2]], "SQ_WAVES", 1))
    write_csv(folder / "pmc_perf_2.csv", one_pass(ROWS, "SQ_INSTS_SALU", 2))


def long_layout(folder):
    # The slow pass has one of a dispatch's three rows, and so not the median.
    slow = [{**row, "End_Timestamp": row["End_Timestamp"] + 500} for row in ROWS]
    write_csv(
        folder / "pmc_perf.csv", long_rows(slow, "SQ_INSTS", PID=1) + long_rows(ROWS, *COUNTERS[1:], PID=2)
    )


def long_passes(folder):
    for index, counter in enumerate(COUNTERS):
        plain = write_csv(folder / f"results_pmc_perf_{index}.csv", long_rows(ROWS, counter, PID=index))
        plain.with_suffix(".csv.gz").write_bytes(gzip.compress(plain.read_bytes()))
        plain.unlink()


def databases(folder):
    names = {
        "GPU_ID": "agent_id",
        "Start_Timestamp": "start",
        "End_Timestamp": "end",
        "Counter_Value": "value",
    }
    for index, counter in enumerate(COUNTERS):
        rows = [{names.get(k, k.lower()): v for k, v in row.items()} for row in long_rows(ROWS, counter)]
        database(folder / f"pmc_perf_{index}.db", counters_collection=rows)


@pytest.mark.parametrize("layout", [version_1, wide_passes, long_layout, long_passes, databases])
def test_every_layout_gives_the_same_and_is_left_as_it_was(folder, tmp_path, layout):
    other = workload(tmp_path / "other")
    layout(other)
    before = {path: path.read_bytes() for path in other.rglob("*")}
    assert report(other, "--by", "dispatch") == report(folder, "--by", "dispatch")
    assert {row["name"]: row["device_ns"] for row in ask("top", other)["rows"]} == {GEMM: 3002, FILL: 7}
    assert ask("info", other)["format"] == "rocprofiler-compute"
    assert {path: path.read_bytes() for path in other.rglob("*")} == before


def test_a_level_counter_comes_from_its_own_pass(tmp_path):
    wide = workload(tmp_path / "wide", [{**row, "SQ_ACCUM_PREV_HIRES": 1, "SQ_INSTS_LDS": 1} for row in ROWS])
    assert values(wide, metric="LDS latency") is None
    level = [{**row, "SQ_ACCUM_PREV_HIRES": 8 * row["SQ_INSTS"], "SQ_INSTS_LDS": 4} for row in ROWS]
    write_csv(wide / "SQ_INST_LEVEL_LDS.csv", level[::2])
    assert values(wide, metric="LDS latency", by="dispatch") == {"0": 200, "1": None, "2": 1800}
    assert "lacks 1 of the 3 dispatches" in run_metrics(wide).stderr
    (wide / "sysinfo.csv").unlink()
    assert ask("info", wide)["counts"]["kernel"] == 3
    named = [{**row, "SQ_INST_LEVEL_LDS_ACCUM": row["SQ_ACCUM_PREV_HIRES"]} for row in level]
    long = workload(tmp_path / "long", long_rows(named, "SQ_INST_LEVEL_LDS_ACCUM", "SQ_INSTS_LDS"))
    assert values(long, metric="LDS latency", by="dispatch") == {"0": 200, "1": 4, "2": 1800}


def test_the_length_of_a_matrix_instruction(tmp_path):
    rows = [dispatch(0, GEMM, 5, SQ_VALU_MFMA_BUSY_CYCLES=96, SQ_INSTS_MFMA=3)]
    assert values(workload(tmp_path, rows), metric="Matrix instruction length") == 32


def test_iteration_multiplexing_fills_each_rotation(tmp_path):
    launches = [dispatch(i, GEMM if i < 5 else FILL, 10, SQ_INSTS=60 * (i + 1), SQ_WAVES=i) for i in range(6)]
    rows = [row for i, launch in enumerate(launches) for row in long_rows([launch], COUNTERS[i % 2])]
    folder = workload(tmp_path, rows)
    (folder / "profiling_config.yaml").write_text("iteration_multiplexing: kernel\n")
    assert list(values(folder, metric=PER_WAVE, by="dispatch").values()) == [60, 60, 60, 60, 100, None]


def test_nodes(tmp_path):
    workload(tmp_path / "node1", ROWS[:2])
    workload(tmp_path / "node2", [{**ROWS[2], "Dispatch_ID": 0}])
    assert run_metrics(tmp_path, "--list-nodes").stdout == "node1\nnode2\n"
    assert values(tmp_path, metric=PER_WAVE) == values(tmp_path, "--nodes", metric=PER_WAVE) == 14
    assert values(tmp_path, "--nodes", "node2", metric=PER_WAVE) == 30
    assert values(tmp_path, metric=PER_WAVE, by="node") == {"node1": 6, "node2": 30}
    assert len({(row["dispatch"], row["node"]) for row in metric_rows(tmp_path, "--by", "dispatch")}) == 3
    assert ask("info", tmp_path)["processes"] == 2
    assert "node1, node2" in refusal(tmp_path, "--nodes", "node3")
    workload(tmp_path / "node3", ROWS, gpu_arch="gfx90a")
    assert "cannot be pooled" in refusal(tmp_path)


def test_spatial_multiplexing_merges_the_counters_of_several_gpus(tmp_path):
    workload(tmp_path / "a", [dispatch(0, GEMM, 10, SQ_INSTS=50), dispatch(1, GEMM, 90, SQ_INSTS=7)])
    workload(tmp_path / "b", [dispatch(0, GEMM, 21, SQ_WAVES=2)])
    assert values(tmp_path, metric=PER_WAVE) is None
    assert values(tmp_path, "--spatial-multiplexing", metric=PER_WAVE) == 25
    assert values(tmp_path, "--spatial-multiplexing", metric="Duration") == 21


def test_comparison_with_a_baseline(folder, tmp_path):
    base = workload(tmp_path / "base", [dispatch(0, FILL, 14, SQ_INSTS=8, SQ_WAVES=1, SQ_INSTS_SALU=0)])
    rows = metric_rows("-p", base, "-k", "0", "-p", folder, "-k", "1")
    changes = {
        row["metric_name"]: (row["value"], row["difference"], row["percent"])
        for row in rows
        if row["workload"] == str(folder) and row["column"] in ("Avg", "Sum(ns)")
    }
    assert changes[PER_WAVE] == ("2", "-6", "-75")
    assert changes[FILL] == ("7", "-7", "-50")
    assert changes["Scalar instructions"] == ("1", "1", "")  # of a baseline of 0
    assert changes["Resident cycles"] == ("", "", "")
    text = run_metrics(base, folder, "--by", "name", "-b", "7.2.2").stdout
    assert ["8.00", "2.00", "-75.00%", "-6.00"] in [line.split()[-5:-1] for line in text.splitlines()]


def test_a_comparison_keeps_the_metrics_that_both_architectures_have(folder, tmp_path):
    older = workload(tmp_path / "older", ROWS, gpu_arch="gfx908")
    rows = metric_rows(folder, older, "-b", "10")
    assert {row["metric_id"] for row in rows if row["metric_id"].startswith("10.1")} == {
        f"10.1.{row}" for row in (2, 4, 5, 6)
    }


@pytest.fixture(params=["beside", "subfolder", "results", "joined"])
def traced(request, tmp_path):
    """The same kernel under two operators. Passes number their calls differently, and kernels run late."""
    folder = workload(tmp_path, ROWS)
    linear = "nn.Module.Net.forward/nn.Module.Linear.forward/aten::addmm:#1@a.py:1/#1@a.py:2/#1@aten:0"
    markers = [
        call(linear, 30, -900, 10),
        call("aten::mm:#1@a.py:9", 10, -500, 10),
        call("idle:#1@a.py:3", 11, -9, 9**9),
    ]
    launches = [{**row, "Correlation_Id": number} for row, number in zip(ROWS, (30, 20, 10), strict=True)]
    counters = long_rows(launches, "SQ_WAVES")
    if request.param == "joined":
        markers = [{**row, "GUID": "b"} for row in markers]
        write_csv(folder / "pmc_perf.csv", long_rows(launches, *COUNTERS, GUID="b"))
        write_csv(
            folder / "trace_0_marker_api_trace.csv", [{**call("other:#1@a.py:3", 30, 0, 1), "GUID": "a"}]
        )
    prefix = "pmc_perf_1/7" if request.param == "subfolder" else "torch_trace_pmc_perf_1"
    write_csv(folder / f"{prefix}_marker_api_trace.csv", markers)
    if request.param != "joined":
        name = "results_pmc_perf_1.csv" if request.param == "results" else f"{prefix}_counter_collection.csv"
        write_csv(folder / name, counters)
    return folder


def test_an_operator_counts_only_the_dispatches_that_it_launched(traced):
    assert values(traced, metric=PER_WAVE, by="op") == {"aten::addmm": 10, "aten::mm": 30, "": 2}
    assert values(traced, metric=PER_WAVE, by="module") == {"Net.Linear": 10, "": 16}
    for pattern, mean in [
        ("*/aten::addmm", 10),
        ("*Linear*", 10),
        ("/aten::m[m]/", 30),
        ("all", 20),
        ("*addmm,*:mm", 20),
    ]:
        assert values(traced, "--experimental", "--torch-operator", pattern, metric=PER_WAVE) == mean
    assert "--list-torch-operators" in refusal(traced, "--torch-operator", "addmm")
    assert report(traced, "--list-torch-operators") == [
        ["aten::mm", "a.py:9", "1", "2001", "0"],
        ["nn.Module.Net.forward", "a.py:1", "1", "1001", ""],
        ["nn.Module.Net.forward/nn.Module.Linear.forward", "a.py:2", "1", "1001", ""],
        ["nn.Module.Net.forward/nn.Module.Linear.forward/aten::addmm", "a.py:2", "1", "1001", "0"],
        ["", "", "1", "7", "1"],
    ]
    info = ask("info", traced)
    assert (info["device_ns"], info["unattributed_device_ns"]) == (3009, {"outside any operator": 7})


def test_markers_of_an_unknown_pass_are_not_guessed_at(tmp_path):
    folder = workload(tmp_path, [{**row, "Correlation_ID": 1} for row in ROWS])
    write_csv(folder / "trace_3_marker_api_trace.csv", [call("aten::mm:#1@a.py:9", 1, 0, 10**6)])
    assert values(folder, metric=PER_WAVE, by="op") == {"": 14}
    assert ask("info", folder)["unattributed_device_ns"] == {"launch not recorded": 3009}


def test_rocprofiler_computes_panels_load_from_a_folder_or_an_installed_rocm(tmp_path):
    folder = workload(tmp_path / "w", [{**row, "TCC_HIT[1]": row["SQ_WAVES"]} for row in ROWS])
    configs = tmp_path / "rocm/libexec/rocprofiler-compute/rocprof_compute_soc/analysis_configs"
    (configs / "gfx942").mkdir(parents=True)
    (configs / "gfx942" / "4200_mine.yaml").write_text(ROCPROF_PANEL)
    rows = report(folder, "--config-dir", configs, "-t", "us")
    assert [row[:1] + row[2:] for row in rows if row[0].startswith("42") and row[3]] == [
        ["42.1.0", "Avg", "334", "Instr per kernel"],
        ["42.1.0", "Peak", "668", "Instr per kernel"],
        ["42.1.0", "Percent of Peak", "50", "Instr per kernel"],
        ["42.1.1", "Avg", "2.001", "us"],
        ["42.1.2", "Peak", "inf", "Instr/wavefront"],
        *(
            ["42.2.1", *pair, ""]
            for pair in [("Min", "1"), ("Q1", "5.5"), ("Median", "10"), ("Q3", "20"), ("Max", "30")]
        ),
    ]
    assert report(folder, "--config-dir", configs / "gfx942", "-t", "us") == rows
    installed = {"ROCM_PATH": str(tmp_path / "rocm")}
    assert [list(row.values()) for row in metric_rows(folder, "-t", "us", env=installed)] == rows
    assert metric_rows(folder, "--builtin", env=installed) == metric_rows(folder)
    (folder / "profiling_config.yaml").write_text("filter_blocks: ['42.2']\n")
    assert {row[0][:4] for row in report(folder, "--config-dir", configs)} == {"0.1.", "0.2.", "42.2"}


def test_an_installed_rocm_that_is_too_new_leaves_the_builtin_panels(folder, tmp_path):
    configs = tmp_path / "libexec/rocprofiler-compute/rocprof_compute_soc/analysis_configs/gfx942"
    configs.mkdir(parents=True)
    (configs / "4200_mine.yaml").write_text(ROCPROF_PANEL.replace("$denom", "$newer"))
    installed = {"ROCM_PATH": str(tmp_path)}
    assert metric_rows(folder, env=installed) == metric_rows(folder)
    assert "no variable $newer" in run_metrics(folder, env=installed).stderr
    assert run_metrics(folder, "-b", "7", env=installed).returncode == 2


def own_panel(tmp_path, metric):
    path = tmp_path / "mine.yaml"
    path.write_text(
        "variables: {two: {gfx90a gfx942: 2, default: 0}}\n"
        f"panels:\n- {{id: 30, alias: mine, title: Mine, tables: [{{title: T, metrics: [{metric}]}}]}}\n"
    )
    return path


def test_users_add_panels(folder, tmp_path):
    panel = own_panel(
        tmp_path, "{name: Rate, unit: 1/ns, of: $two * SQ_INSTS, per: $ns, peak: $L2Bw_empirical_peak}"
    )
    write_csv(folder / "roofline.csv", [{"device": 0, "L2Bw": 4}])
    flags = (folder, "--panels", panel, "-d", "1")
    assert values(*flags, "-b", "mine", metric="Rate", column="Pct of Peak") == pytest.approx(100 / 7)
    assert values(*flags, metric=PER_WAVE) == 2


@pytest.mark.parametrize(("reference", "warns"), [(100, True), (101, False)])
def test_a_clamp_warns_when_it_cuts_off_more_than_noise(folder, tmp_path, reference, warns):
    panel = own_panel(tmp_path, f"{{name: Rest, of: 'NOISE_CLAMP(SQ_WAVES - 2, {reference})'}}")
    assert values(folder, "--panels", panel, metric="Rest") == (8 + 0 + 28) / 3
    assert ("disagree between passes" in run_metrics(folder, "--panels", panel).stderr) == warns


def test_the_position_of_a_fault_counts_from_the_start_of_its_formula(folder, tmp_path):
    panel = tmp_path / "4200_mine.yaml"
    panel.write_text(ROCPROF_PANEL.replace('"TCC_HIT[::_1]"', '"1 + ) TCC_HIT[::_1]"'))
    message = refusal(folder, "--config-dir", tmp_path)
    assert f"{panel}: metric 42.2.0 '0'" in message
    assert "position 5" in message


@pytest.mark.parametrize(
    ("metric", "complaint"),
    [
        ("{name: Bad, of: 1 + * 2}", "metric 30.1.0 'Bad', 'of' or 'count': expected a number"),
        ("{name: Bad, of: 1 + * 2}", "position 5"),
        ("{name: Bad, of: \"__import__('os').system('true')\"}", "no function __import__"),
        ("{name: Bad, of: SQ_WAVES, pre: 2}", "line 3: unknown key 'pre'"),
        ("{name: Bad}", "needs either 'count', or 'of'"),
        ("{name: [", "Correct its YAML"),
    ],
)
def test_a_bad_panel_is_named_with_its_fault(folder, tmp_path, metric, complaint):
    panel = own_panel(tmp_path, metric)
    message = refusal(folder, "--panels", panel)
    assert str(panel) in message
    assert complaint in message


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("-k 2", "Choose from 0 to 1"),
        ("-k gemm", "whole numbers"),
        ("-d 9", "no dispatch 9"),
        ("--gpu-id 1", "Choose from: 0, 3"),
        ("-b 7.9", "--list-metrics"),
        ("-n per_hour", "per_kernel, per_wave"),
        ("-t days", "ns, us, ms, s"),
        ("--by layer", "name, dispatch, op, module"),
        ("--by op", "--torch-trace"),
        ("--specs-correction clock:1", "unknown field 'clock'"),
        ("--specs-correction max_sclk:fast", "max_sclk:2100"),
        ("--specs-correction gpu_arch:gfx1100", "--config-dir"),
        ("--config-dir nowhere", "cannot read 'nowhere'"),
        ("--nodes a", "one machine"),
    ],
)
def test_bad_usage_names_the_next_step(folder, flags, complaint):
    assert complaint in refusal(folder, *flags.split())


def test_what_is_not_a_workload_is_refused(tmp_path, opscope_cli):
    assert "no sysinfo.csv" in refusal(tmp_path)
    assert "no counters" in refusal(workload(tmp_path))
    (tmp_path / "pmc_perf.csv").write_text("Dispatch_ID,Kernel_Name\n")
    assert "no whole row" in refusal(tmp_path)
    assert "no workload is given" in opscope_cli("analyze").stderr


SAVED_AGAIN = {
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n,,,\n\n"),
    "title": lambda text: "sep=,\nRun of Monday,,\n" + text,
    "no last line end": lambda text: text.rstrip("\n"),
    "empty columns": lambda text: text.replace("\n", ",,\n"),
    "lower case": lambda text: text.replace(head := text.partition("\n")[0], head.lower()),
    "words": lambda text: text.replace(head := text.partition("\n")[0], head.replace("_", " ")),
    "semicolons and decimal commas": lambda text: (
        text.replace(", ", "\0").replace(",", ";").replace(".", ",").replace("\0", ", ")
    ),
    "tabs": lambda text: text.replace(", ", "\0").replace(",", "\t").replace("\0", ", "),
}


@pytest.mark.parametrize("change", SAVED_AGAIN)
def test_files_from_a_spreadsheet_give_the_same(tmp_path, change):
    rows = [{**row, "SQ_INSTS": row["SQ_INSTS"] + 0.5} for row in ROWS]
    for folder in (
        workload(tmp_path / "wide", rows),
        workload(tmp_path / "long", long_rows(rows, *COUNTERS)),
    ):
        before = run_metrics(folder, "--format", "json").stdout
        assert '"value":1002.5' not in before and '"value":30.016666666666666' in before
        for path in folder.iterdir():
            path.write_bytes(SAVED_AGAIN[change](path.read_text()).encode())
        assert run_metrics(folder, "--format", "json").stdout == before


@pytest.mark.parametrize(
    ("cells", "complaint"),
    [
        ({"Start_Timestamp": "1.33867E+16", "End_Timestamp": "1.33867E+16"}, "lost its last digits"),
        ({"SQ_INSTS": "1,048,576"}, "separators between its digits"),
        ({"SQ_INSTS": "16 384"}, "separators between its digits"),
        ({"SQ_INSTS": "16,384"}, "decimal mark or a separator of thousands"),
    ],
)
def test_numbers_that_a_spreadsheet_spoilt_are_refused(tmp_path, cells, complaint):
    message = refusal(workload(tmp_path, [ROWS[0], {**ROWS[1], **cells}]))
    assert "pmc_perf.csv', line 3" in message
    assert complaint in message


def test_damaged_cells_and_a_cut_lose_only_what_they_must(tmp_path):
    rows = [{**ROWS[0], "SQ_INSTS": "N/A"}, {**ROWS[1], **times(5, -1)}, ROWS[2]]
    path = workload(tmp_path, rows) / "pmc_perf.csv"
    path.write_text(path.read_text()[:-5])
    assert values(tmp_path, metric=PER_WAVE, by="dispatch") == {"0": None, "1": 2}
    assert values(tmp_path, metric="Duration", by="dispatch") == {"0": 1001, "1": None}
    warnings = run_metrics(tmp_path).stderr
    assert all(words in warnings for words in ("is truncated", "not numbers: 1", "no sound timestamps: 1"))


def test_a_row_of_totals_is_no_dispatch(tmp_path):
    folder = workload(tmp_path, [*ROWS, {**dispatch(3, "", 3009), "Dispatch_ID": "Total"}])
    assert values(folder, metric="Duration") == 1003
    assert "rows that name no kernel: 1" in run_metrics(folder).stderr


def test_a_cut_inside_the_last_counter_gives_no_smaller_number(tmp_path):
    path = workload(tmp_path, long_rows(ROWS, "SQ_WAVES", "SQ_INSTS")) / "pmc_perf.csv"
    path.write_text(path.read_text().removesuffix("0.0\n"))
    assert values(tmp_path, metric=PER_WAVE, by="dispatch") == {"0": 10, "1": 2, "2": None}


def test_names_stay_text(tmp_path):
    folder = workload(tmp_path, [dispatch(0, "=cmd()\x1b[2J", 5)])
    assert "\x1b" not in run_metrics(folder).stdout + run_metrics(folder, "--by", "name").stdout
    assert metric_rows(folder, "--by", "name")[0]["name"].startswith("'=cmd")
    assert (
        json.loads(run_metrics(folder, "--format", "json").stdout)["rows"][0]["metric_name"]
        == "=cmd()\x1b[2J"
    )
