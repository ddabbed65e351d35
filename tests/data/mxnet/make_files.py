"""Profiles a custom operator with MXNet, and saves the trace beside MXNet's own table.

Usage: python make_files.py FOLDER
"""

import sys
from pathlib import Path

import mxnet as mx

STEPS = 2


class Affine(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0] * 2 + 1)

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], out_grad[0] * 2)


@mx.operator.register("Affine")
class AffineProperties(mx.operator.CustomOpProp):
    def create_operator(self, ctx, in_shapes, in_dtypes):
        return Affine()


folder = Path(sys.argv[1])
mx.profiler.set_config(profile_all=True, aggregate_stats=True, filename=str(folder / "custom_operator.json"))
mx.profiler.set_state("run")
domain = mx.profiler.Domain("training")
batches = mx.profiler.Counter(domain, "batches")
weight = mx.nd.ones((128, 128))
weight.attach_grad()
for _ in range(STEPS):
    task = mx.profiler.Task(domain, "train step")
    task.start()
    with mx.autograd.record():
        loss = mx.nd.relu(mx.nd.Custom(weight, op_type="Affine"))
    loss.backward()
    mx.nd.sgd_update(weight, weight.grad, lr=0.1, out=weight)
    mx.nd.waitall()
    task.stop()
    batches += 1
mx.profiler.set_state("stop")
(folder / "custom_operator_table.txt").write_text(mx.profiler.dumps())
mx.profiler.dump()
