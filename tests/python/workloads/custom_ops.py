"""An autograd.Function and a torch.library operator, both with Python bodies.

Five forward and backward passes. A correct profile shows, over the whole run:
- The Sequential, gate and wave 5 calls each.
- Under gate, forward: Swish 5, holding aten::sigmoid 5 and aten::mul 5.
- Under wave, forward: demo::ripple 5, holding aten::sin 5 and aten::cumsum 5.
  (PyTorch 2.14 can call it by a fast path that emits no operator event.)
- Charged to gate, backward: SwishBackward 5, holding aten::sigmoid 5.
- Charged to wave, backward: the operator's backward node 5, holding
  aten::flip 10, aten::cumsum 5 and aten::cos 5.
- Time spent in the inner operators is not counted again as the outer one's own.
"""

import torch
from torch import nn


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * torch.sigmoid(x)

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        s = torch.sigmoid(x)
        return grad * (s + x * s * (1 - s))


@torch.library.custom_op("demo::ripple", mutates_args=())
def ripple(x: torch.Tensor) -> torch.Tensor:
    return torch.sin(x).cumsum(1)


ripple.register_autograd(
    lambda ctx, grad: grad.flip(1).cumsum(1).flip(1) * torch.cos(ctx.saved_tensors[0]),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


torch.set_num_threads(1)
torch.manual_seed(0)
net = nn.Sequential()
net.add_module("gate", Apply(Swish.apply))
net.add_module("wave", Apply(ripple))
x = torch.randn(8, 32, dtype=torch.float64, requires_grad=True)
for _ in range(5):
    net(x).sum().backward()
print(f"checksum {x.grad.sum().item():.6f}")
