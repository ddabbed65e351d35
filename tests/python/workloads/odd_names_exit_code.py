"""Awkward module names, in a script that parses its arguments and exits with 3.

Usage: [--steps N] [-o LABEL] [words ...]. The arguments must reach the script
untouched (the checksum line repeats them) and the exit status must stay 3.
With the default of 2 steps, a correct profile shows:
- Net 2 calls, and 9 distinct Linear modules of 2 calls each: aten::addmm 18,
  AddmmBackward0 18, 2 of each per Linear. Every name is kept exactly.
- The child named "enc/dec" is not merged with the child "dec" of "enc".
- Every export stays valid: quotes, backslashes, newlines and tabs in JSON or
  CSV, semicolons and spaces in folded stacks, markup in HTML.
"""

import argparse
import sys

import torch
from torch import nn

NAMES = [
    "enc/dec",
    'say "hi", it\'s',
    "back\\slash",
    "two\nlines\ttab",
    "a;b 7",
    "注意力-é-🔥",
    "</script><b>&amp;",
    "%s {0} [*]",
]


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        for name in NAMES:
            self.add_module(name, nn.Linear(8, 8))
        self.enc = nn.Sequential()
        self.enc.add_module("dec", nn.Linear(8, 8))

    def forward(self, x):
        for child in self.children():
            x = child(x)
        return x


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("-o", "--output", default="none")
    parser.add_argument("words", nargs="*")
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float64)
    torch.manual_seed(0)
    net, total = Net(), 0.0
    for _ in range(args.steps):
        loss = net(torch.randn(4, 8)).sum()
        loss.backward()
        total += loss.item()
    print(f"checksum {total:.6f} argv {sys.argv[1:]!a}")
    sys.exit(3)
