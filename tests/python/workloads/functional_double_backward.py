"""A gradient penalty written with plain functions: no modules, double backward.

Four steps. A correct profile shows, over the whole run:
- No module at all. Operators are told apart by function and source line.
- Forward: aten::mm 8 (4 on each of the two lines in critic), aten::sin 4.
- First backward (autograd.grad in penalty): MmBackward0 8, SinBackward0 4,
  running aten::mm 8 and aten::cos 4.
- Second backward (backward in the loop): MmBackward0 12, CosBackward0 4 and no
  SinBackward0, running aten::mm 16 and aten::sin 4. Of those 12 nodes, 8 were
  created during the first backward and 4 by the first line of critic. Every one
  leads back to a line of critic: 8 to the first, 4 to the second.
- In all: aten::mm 32, MmBackward0 20, aten::sin 8, aten::cos 4.
"""

import torch


def critic(x, w1, w2):
    hidden = torch.sin(torch.mm(x, w1))
    return torch.mm(hidden, w2)


def penalty(x, w1, w2):
    (slope,) = torch.autograd.grad(critic(x, w1, w2).sum(), x, create_graph=True)
    return slope.square().mean()


torch.set_num_threads(1)
torch.set_default_dtype(torch.float64)
torch.manual_seed(0)
w1 = torch.randn(16, 24, requires_grad=True)
w2 = torch.randn(24, 1, requires_grad=True)
for _ in range(4):
    x = torch.randn(8, 16, requires_grad=True)
    penalty(x, w1, w2).backward(inputs=[w1, w2])
print(f"checksum {(w1.grad.abs().sum() + w2.grad.abs().sum()).item():.6f}")
