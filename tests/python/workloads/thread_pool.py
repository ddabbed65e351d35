"""Two pool threads, each reused for three different models.

A barrier inside forward makes both threads be in the same module object at the
same moment. A correct profile shows, over the whole run:
- Two pool threads. On each: Text 2 calls, Image 2 calls, Audio 2 calls.
- On each thread: aten::addmm 2 (under Text, in body), aten::conv2d 2 (under
  Image, in body), aten::conv1d 2 (under Audio, in body). Twice that in all.
- No model nested in another or in itself, and none on the main thread.
- aten::erf 12, 6 per pool thread, under no module: nothing carries over from
  the model that the thread ran just before.
"""

import threading
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn

both_inside = threading.Barrier(2, timeout=60)


class Model(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.body = body

    def forward(self, x):
        both_inside.wait()
        return self.body(x)


class Text(Model): ...


class Image(Model): ...


class Audio(Model): ...


def serve(job):
    model, x = job
    with torch.inference_mode():
        return torch.erf(model(x)).sum().item()


torch.set_num_threads(1)
torch.set_default_dtype(torch.float64)
torch.manual_seed(0)
jobs = [
    (Text(nn.Linear(16, 16)), torch.randn(4, 16)),
    (Image(nn.Conv2d(3, 4, 3)), torch.randn(1, 3, 8, 8)),
    (Audio(nn.Conv1d(2, 4, 3)), torch.randn(1, 2, 32)),
]
with ThreadPoolExecutor(2) as pool:
    total = sum(sum(pool.map(serve, [job, job])) for job in jobs * 2)
print(f"checksum {total:.6f}")
