import asyncio
import os
import signal
import threading

import torch
from torch.utils.checkpoint import checkpoint

import opscope

net = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.Tanh())
x = torch.ones(1, 2, requires_grad=True)
for _ in range(2):
    checkpoint(net, x, use_reentrant=False).sum().backward()
    opscope.step()


async def task(name):
    with opscope.range(name):
        await asyncio.sleep(0)
        torch.erf(x)


async def main():
    await asyncio.gather(task("a"), task("b"))


asyncio.run(main())
handed_over = opscope.range("handed over")
handed_over.__enter__()
thread = threading.Thread(target=handed_over.__exit__)
thread.start()
thread.join()
torch.cos(x)
if os.fork() == 0:
    with opscope.range("killed"):
        torch.sin(x)
        os.kill(os.getpid(), signal.SIGKILL)
os.wait()
