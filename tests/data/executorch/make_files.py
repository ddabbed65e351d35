"""Exports and runs a small model with ExecuTorch, and saves what its Inspector makes of the files.

Usage: python make_files.py FOLDER
"""

import json
import re
import sys
import zipfile
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.devtools import Inspector
from executorch.devtools.inspector import TimeScale
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
from torch import nn

RUNS = 7


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(4, 4, 3, padding=1)

    def forward(self, x):
        return torch.relu(self.conv(x))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList([Block(), Block()])
        self.head = nn.Linear(4, 4)

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        x = torch.cumsum(x, 2)  # XNNPACK has neither this nor erf, so each splits the delegate
        x = self.head(x.sum((2, 3)))
        x = self.head(torch.erf(x))
        return x.masked_fill(x > 9, float("-inf"))


def export_and_run(stem, partitioners):
    inputs = (torch.randn(1, 4, 32, 32),)
    exported = torch.export.export(Net().eval(), inputs)
    edge = to_edge_transform_and_lower(exported, partitioner=partitioners, generate_etrecord=True)
    lowered = edge.to_executorch()
    lowered.get_etrecord().save(f"{stem}.etrecord")
    program = Runtime.get().load_program(lowered.buffer, enable_etdump=True, debug_buffer_size=0)
    method = program.load_method("forward")
    for _ in range(RUNS):
        method.execute(inputs)
    program.write_etdump_result_to_file(f"{stem}.etdp", f"{stem}.bin")
    Path(f"{stem}.bin").unlink(missing_ok=True)


def without_folders(text):
    text = text.replace(f"{Path(__file__).resolve().parent}/", "")
    return re.sub(r'/[^" ]*/site-packages/', "/venv/site-packages/", text)


def inspect(stem):
    inspector = Inspector(
        etdump_path=f"{stem}.etdp", etrecord=f"{stem}.etrecord", target_time_scale=TimeScale.NS
    )
    events = [
        {
            "name": event.name,
            "instruction": event._instruction_id,
            "is_delegated": event.is_delegated_op,
            "ns": event.perf_data.raw,
            **{name: float(getattr(event.perf_data, name)) for name in ("min", "avg", "p50", "p90", "max")},
            "modules": [list(stack.values()) for stack in event.module_hierarchy.values() if stack],
            "stack_traces": [trace for trace in event.stack_traces.values() if trace],
        }
        for block in inspector.event_blocks
        for event in block.events
    ]
    lines = ",\n".join(without_folders(json.dumps(event)) for event in events)
    Path(f"{stem}.inspector.json").write_text(f"[\n{lines}\n]\n")


def shrink(record):
    """Keeps the JSON members, compressed and without this machine's folders."""
    with zipfile.ZipFile(record) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(record, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            if content[:1] in (b"", b"{"):
                archive.writestr(name, without_folders(content.decode()))


if __name__ == "__main__":
    for name, partitioners in ("portable", []), ("xnnpack", [XnnpackPartitioner()]):
        stem = Path(sys.argv[1], name)
        export_and_run(stem, partitioners)
        inspect(stem)
        if "--shrink" in sys.argv:
            shrink(f"{stem}.etrecord")
