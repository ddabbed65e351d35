"""Metrics from hardware counters. The answers are those of `opscope metrics`."""

import os
from collections.abc import Iterable, Mapping

from opscope import _core
from opscope._results import StrPath, Table, _whole, _words

Choice = str | int | Iterable[str | int]


def metrics(
    *workloads: StrPath,
    by: Choice = (),
    block: Choice = (),
    kernel: Choice = (),
    dispatch: Choice = (),
    gpu_id: Choice = (),
    nodes: Choice = (),
    torch_operator: Choice = (),
    normal_unit: str = "per_kernel",
    time_unit: str = "ns",
    max_stat_num: int | None = 10,
    kernel_verbose: int = 5,
    specs_correction: Mapping[str, str | float] | None = None,
    spatial_multiplexing: bool = False,
    config_dir: StrPath | None = None,
    builtin: bool = False,
    panels: StrPath | Iterable[StrPath] = (),
) -> Table:
    """A row for each value of each metric; a blank is NaN. The first workload is the baseline of any others.

    The arguments are the command's long options. A list may be one item, or a string with commas.
    """
    files = [panels] if isinstance(panels, str | os.PathLike) else panels
    return Table(
        _core.metrics(
            workloads,
            _chosen(nodes),
            _chosen(gpu_id),
            _chosen(dispatch),
            _chosen(kernel),
            _chosen(torch_operator),
            _chosen(by),
            ",".join(f"{name}:{value}" for name, value in (specs_correction or {}).items()),
            spatial_multiplexing,
            kernel_verbose,
            os.fspath(config_dir or ""),
            builtin,
            [os.fspath(file) for file in files],
            _chosen(block),
            normal_unit,
            time_unit,
            _whole("max_stat_num", max_stat_num),
        )
    )


def _chosen(choice: Choice) -> list[str]:
    return _words(str(choice)) if isinstance(choice, str | int) else [str(item) for item in choice]
