"""What bounds each kernel, operator or layer. The answers are those of `opscope roofline`."""

from collections.abc import Sequence

from opscope import _core
from opscope._results import StrPath, Table, _whole, _words


def roofline(
    *inputs: StrPath,
    by: str | Sequence[str] = (),
    match: str = "",
    limit: int | None = 20,
    device: str = "",
    peak_gflops: float | None = None,
    bandwidth: float | None = None,
    threads: int = 0,
    remeasure: bool = False,
    svg: StrPath | None = None,
) -> Table:
    """The arguments are the command's long options. A figure that has no model is NaN."""
    keys, rows = _words(by), _whole("limit", limit)
    return Table(
        _core.roofline(inputs, keys, match, rows, device, peak_gflops, bandwidth, threads, remeasure, svg)
    )
