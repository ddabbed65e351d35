"""Activation checkpointing, reentrant and not, beside an ordinary block.

Two steps. A correct profile shows, over the whole run:
- Net 2 calls. plain 2 calls. reentrant and modern 4 calls each: 2 in the
  forward pass and 2 recomputations during the backward pass.
- Recomputation is marked as such and keeps its full path (Net, then reentrant
  or modern, then fc), although Net.forward has already returned by then.
- aten::addmm 10 and aten::tanh 10: 6 of each in forward, 4 recomputed.
- Backward: AddmmBackward0 6 and TanhBackward0 6, 2 per block; aten::mm 12.
  CheckpointFunctionBackward 2, each running a nested backward pass.
- The recomputation of modern is cut short by an exception that PyTorch raises
  and catches itself. No module may be left open by it: the 2 aten::erf calls,
  made after each backward pass, belong to no module.
"""

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(32, 32)

    def forward(self, x):
        return torch.tanh(self.fc(x))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.plain, self.reentrant, self.modern = Block(), Block(), Block()

    def forward(self, x):
        x = self.plain(x)
        x = checkpoint(self.reentrant, x, use_reentrant=True)
        return checkpoint(self.modern, x, use_reentrant=False)


torch.set_num_threads(1)
torch.set_default_dtype(torch.float64)
torch.manual_seed(0)
net, total = Net(), 0.0
for _ in range(2):
    x = torch.randn(8, 32, requires_grad=True)
    net(x).sum().backward()
    total += torch.erf(x.grad).sum().item()
print(f"checksum {total:.6f}")
