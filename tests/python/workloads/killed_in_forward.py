"""The process is killed by SIGKILL in the middle of its fourth forward pass.

It prints its checksum just before. No exit handler runs. A correct run ends by
signal 9 (status 137 in a shell), and leaves a readable profile that shows:
- That it was cut short.
- Net 4 calls begun and 3 finished; the same for stage and for demo::fragile.
- first 4 finished calls, last 3. aten::addmm 7, aten::cumsum 4, all finished.
- What was running at the end: Net, in it stage, in it demo::fragile.
- The operators of the checksum line, run just before the signal: aten::sum 1.
"""

import os
import signal

import torch
from torch import nn


@torch.library.custom_op("demo::fragile", mutates_args=())
def fragile(x: torch.Tensor, step: int) -> torch.Tensor:
    y = torch.cumsum(x, 1)
    if step == 3:
        print(f"checksum {y.sum().item():.6f}", flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    return y


class Stage(nn.Module):
    def forward(self, x, step):
        return fragile(x, step)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.stage, self.last = nn.Linear(16, 16), Stage(), nn.Linear(16, 16)

    def forward(self, x, step):
        return self.last(self.stage(self.first(x), step))


torch.set_num_threads(1)
torch.set_default_dtype(torch.float64)
torch.manual_seed(0)
net, x = Net(), torch.randn(4, 16)
with torch.no_grad():
    for step in range(10):
        x = net(x, step)
