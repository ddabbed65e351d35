"""A slow input pipeline: one epoch with forked workers, one with spawned ones.

Each epoch has 16 samples in 4 batches. A correct profile shows:
- The main process and 4 worker processes (2 forked, 2 spawned), kept apart.
- In each worker: Augment 8 calls, aten::flip 8, aten::stack 2, and at least
  0.4 s spent outside any operator. In all: Augment 32, aten::flip 32.
- In the main process: Linear 9 calls, aten::addmm 9 (1 warm-up, 8 batches),
  AddmmBackward0 8, and no aten::flip.
- No aten::addmm in any worker: the warm-up call made before the fork must not
  be reported again by the children.
- The main process receives 8 batches and spends far longer waiting for them
  than computing: the input pipeline is the bottleneck.
"""

import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Augment(nn.Module):
    def forward(self, x):
        return torch.flip(x, [0])


class SlowData(Dataset):
    def __init__(self):
        self.augment = Augment()

    def __len__(self):
        return 16

    def __getitem__(self, index):
        time.sleep(0.05)
        return self.augment(torch.arange(8, dtype=torch.float64) + index)


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = nn.Linear(8, 2, dtype=torch.float64)
    model(torch.zeros(4, 8, dtype=torch.float64))
    total = 0.0
    for method in ("fork", "spawn"):
        for batch in DataLoader(SlowData(), 4, num_workers=2, multiprocessing_context=method):
            loss = model(batch).mean()
            loss.backward()
            total += loss.item()
    print(f"checksum {total:.6f}")


if __name__ == "__main__":
    main()
