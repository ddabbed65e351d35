"""Triton's launches pass through no dispatcher, and must still have an operator."""

from gpu_harness import record_on_fake_gpu
from harness import line_of

# As much of Triton as opscope touches.
JIT = """
from fake_gpu import launch

class JITFunction:
    def __init__(self, function):
        self.__name__ = function.__name__

    def __getitem__(self, grid):
        return lambda *args, **kwargs: self.run(*args, grid=grid, warmup=False, **kwargs)

    def run(self, *args, grid, warmup, **kwargs):
        if not warmup:
            launch(self.__name__, api="cuLaunchKernel")
        return args
"""


def test_generated_and_written_kernels_are_operators_of_their_layer(tmp_path):
    package = tmp_path / "later" / "triton" / "runtime"
    package.mkdir(parents=True)
    (package / "jit.py").write_text(JIT)
    run = record_on_fake_gpu(
        tmp_path,
        """
        from torch._inductor.runtime.triton_heuristics import CachingAutotuner
        sys.path.append("later")
        from triton.runtime.jit import JITFunction

        # Inductor's own class, in the state that it reaches once it has a compiled kernel.
        generated = CachingAutotuner.__new__(CachingAutotuner)
        generated.inductor_meta = {"kernel_name": "triton_poi_fused_add_0"}
        generated._cached_launcher = lambda *args, stream: launch("triton_", api="cuLaunchKernel")

        @JITFunction
        def softmax_rows(): ...

        class Fused(torch.nn.Module):
            def forward(self, x):
                generated.run(x, stream=0)
                softmax_rows.run(x, grid=1, warmup=True)
                return softmax_rows[1](x, 5)

        assert Fused()(torch.ones(1, device="cuda"))[1] == 5
        """,
        "--device=cupti",
    )
    program = tmp_path / "program.py"
    assert run.calls("path,line", "kernel") == {
        ("Fused/triton_poi_fused_add_0/cuLaunchKernel/triton_", line_of(program, "generated.run")): 1,
        ("Fused/softmax_rows/cuLaunchKernel/softmax_rows", line_of(program, "softmax_rows[1]")): 1,
    }
    assert run.calls("name", match="Fused/*") == {"triton_poi_fused_add_0": 1, "softmax_rows": 1}
