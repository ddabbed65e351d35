"""One Linear shared by two parents, inside a ModuleList and a Sequential.

Three training steps. A correct profile shows, over the whole run:
- Net 3 calls; towers.0 and towers.1 3 calls each; the ModuleList itself is
  never called, yet its name is part of the path.
- The shared Linear 9 calls, split by caller: 3 under towers.0, 6 under
  towers.1. Putting all 9 under its first registered name is wrong.
- head 3 calls; head.0 and head.2 3 calls each; the one Tanh object, which
  fills slots 1 and 3 of head, 6 calls.
- Forward: aten::addmm 15, aten::tanh 6, aten::relu 9 (in the towers themselves).
- Backward: AddmmBackward0 15, charged 3 to towers.0, 6 to towers.1, 3 to head.0
  and 3 to head.2. aten::mm 27: 3, 12, 6 and 6 in the same order.
- The optimizer: 3 steps holding 18 aten::add_, under no module.
"""

import torch
from torch import nn


class Tower(nn.Module):
    def __init__(self, proj, repeats):
        super().__init__()
        self.proj, self.repeats = proj, repeats

    def forward(self, x):
        for _ in range(self.repeats):
            x = torch.relu(self.proj(x))
        return x


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        proj, act = nn.Linear(32, 32), nn.Tanh()
        self.towers = nn.ModuleList([Tower(proj, 1), Tower(proj, 2)])
        self.head = nn.Sequential(nn.Linear(32, 16), act, nn.Linear(16, 4), act)

    def forward(self, x):
        for tower in self.towers:
            x = tower(x)
        return self.head(x)


torch.set_num_threads(1)
torch.set_default_dtype(torch.float64)
torch.manual_seed(0)
net, x = Net(), torch.randn(8, 32)
optimizer = torch.optim.SGD(net.parameters(), lr=0.01, foreach=False)
for _ in range(3):
    optimizer.zero_grad()
    loss = net(x).square().sum()
    loss.backward()
    optimizer.step()
print(f"checksum {loss.item():.6f}")
