import os

import torch
from fake_gpu import cupti, launch

import opscope

x = torch.ones(1, 2, device="cuda")
torch.nn.Linear(2, 3)(x)
if os.environ["OPSCOPE_DEVICE"] == "cupti":
    graph = torch.cuda.CUDAGraph()
    with opscope.range("captured"):
        graph.capture_begin()
        torch.relu(x)
        graph.capture_end()
    for _ in range(3):
        graph.replay()
    launch("", 4096, "cudaMemcpyAsync")
    launch("", 64, "cudaMemsetAsync")
    launch("unknown_launch", api="cudaGraphUpload")
    cupti.double_leave_next_untimed(4)
    launch("untimed", times=4)
