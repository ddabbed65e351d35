"""Exports a model with and without XNNPACK, and runs each with ExecuTorch's own tracer.

Leaves NAME.pte, NAME.etdp and NAME.json, which holds the first output and the Inspector's events.
"""

import json
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.devtools import Inspector
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
from torch import nn

RUNS = 5


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(64, 64), nn.Linear(64, 8)

    def forward(self, x):
        return self.second(torch.erf(self.first(x).relu()))  # XNNPACK has no erf, so it gets two calls


ones = (torch.ones(16, 64),)
for name, partitioners in ("portable", []), ("xnnpack", [XnnpackPartitioner()]):
    net = Net().eval()
    lowered = to_edge_transform_and_lower(torch.export.export(net, ones), partitioner=partitioners)
    content = lowered.to_executorch().buffer
    Path(f"{name}.pte").write_bytes(content)
    program = Runtime.get().load_program(content, enable_etdump=True, debug_buffer_size=0)
    method = program.load_method("forward")
    for _ in range(RUNS):
        method.execute(ones)
    program.write_etdump_result_to_file(f"{name}.etdp", f"{name}.bin")
    blocks = Inspector(etdump_path=f"{name}.etdp").event_blocks
    events = [
        [event.name, event._instruction_id, len(event.perf_data.raw)]
        for block in blocks
        for event in block.events
    ]
    Path(f"{name}.json").write_text(json.dumps({"output": net(*ones)[0, 0].item(), "events": events}))
