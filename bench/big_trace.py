"""Writes a Kineto trace of any size, in torch.profiler's own layout: a transformer's steps on a GPU."""

from dataclasses import dataclass, field
from pathlib import Path

LAYERS = 12
ELEMENTWISE = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::{0}Functor<c10::BFloat16>, "
    "std::array<char*, 2ul> >(int, at::native::{0}Functor<c10::BFloat16>, std::array<char*, 2ul>)"
)
GEMM = (
    "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_warpgroupsize1x1x1_execute_kernel__5x_cublas"
)
# A module's class, its nested operators, its backward node and its kernel.
BLOCK = [
    (
        "LayerNorm",
        ["aten::layer_norm", "aten::native_layer_norm"],
        "NativeLayerNormBackward0",
        ELEMENTWISE.format("Norm"),
    ),
    ("Linear", ["aten::linear", "aten::t", "aten::addmm"], "AddmmBackward0", GEMM),
    ("GELU", ["aten::gelu"], "GeluBackward0", ELEMENTWISE.format("Gelu")),
    ("Linear", ["aten::linear", "aten::t", "aten::addmm"], "AddmmBackward0", GEMM),
]
SHAPES = (
    '"Record function id": 0, "Concrete Inputs": ["", "", ""], '
    '"Input type": ["c10::BFloat16", "c10::BFloat16", "Scalar"], '
    '"Input Strides": [[768, 1], [1, 768], []], "Input Dims": [[4096, 768], [768, 3072], []]'
)


@dataclass
class Step:
    """One step's text, in the sections that Kineto writes one after another. `@` is the step's number."""

    sections: dict[str, list[str]] = field(
        default_factory=lambda: {"backward": [], "forward": [], "python": [], "device": []}
    )
    kernels: int = 0
    device_ns: int = 0

    def interval(
        self, section: str, category: str, name: str, place: str, at: float, length: float, arguments: str
    ) -> None:
        self.sections[section].append(
            f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", {place},\n'
            f'    "ts": @{at:010.3f}, "dur": {length:.3f},\n'
            f'    "args": {{\n      {arguments}\n    }}\n  }},\n'
        )

    def flow(self, phase: str, place: str, at: float) -> None:
        self.sections["device"].append(
            f'  {{\n    "ph": "{phase}", "id": @{self.kernels:03}, {place}, "ts": @{at:010.3f},\n'
            '    "cat": "ac2g", "name": "ac2g"\n  },\n'
        )

    def operators(self, section: str, names: list[str], kernel: str, at: float, sequence: int) -> None:
        is_backward = section == "backward"
        place = f'"pid": 4242, "tid": {4300 if is_backward else 4242}'
        for depth, name in enumerate(names):
            link = (
                f'"Sequence number": @{sequence:03}, "Fwd thread id": {int(is_backward)}, '
                if depth < 2
                else ""
            )
            arguments = f'"External id": @{sequence:03}{depth}, {link}{SHAPES}, "Ev Idx": @{depth}'
            self.interval(section, "cpu_op", name, place, at + depth * 1.125, 40 - depth * 2.25, arguments)
        self.kernels += 1
        ids = f'"External id": @{sequence:03}0, "correlation": @{self.kernels:03}'
        self.interval(
            "device", "cuda_runtime", "cudaLaunchKernel", place, at + 10.5, 6.25, f'{ids}, "cbid": 211'
        )
        self.flow("s", place, at + 10.5)
        launch = (
            '"queued": 0, "device": 0, "context": 1, "stream": 7, "registers per thread": 168, '
            '"shared memory": 0, '
            '"blocks per SM": 1.0, "warps per SM": 12.0, "grid": [132, 1, 1], "block": [384, 1, 1], '
            '"est. achieved occupancy %": 0'
        )
        self.interval("device", "kernel", kernel, '"pid": 0, "tid": 7', at + 20.125, 31.5, f"{ids}, {launch}")
        self.flow("f", '"pid": 0, "tid": 7', at + 20.125)
        self.device_ns += 31_500


def one_step() -> Step:
    step = Step()
    calls = list(enumerate(BLOCK * LAYERS))
    for n, (kind, names, _, kernel) in calls:
        frames = [
            f"nn.Module: {kind}_{n}",
            "torch/nn/modules/module.py(1755): _call_impl",
            f"model.py({n % 4 + 30}): forward",
        ]
        for depth, frame in enumerate(frames):
            arguments = (
                f'"Python parent id": @{n:03}{depth}, "Python id": @{n:03}{depth + 1}, "Ev Idx": @{depth}'
            )
            step.interval(
                "python",
                "python_function",
                frame,
                '"pid": 4242, "tid": 4242',
                n * 50 + depth,
                48 - depth * 2,
                arguments,
            )
        step.operators("forward", names, kernel, n * 50 + 4, n)
    for n, (_, _, node, kernel) in reversed(calls):
        names = [f"autograd::engine::evaluate_function: {node}", node, "aten::mm"]
        step.operators("backward", names, kernel, (2 * len(calls) - n) * 50, n)
    return step


def write(path: Path, size: float) -> tuple[int, int]:
    """Returns the number of kernels and their total time."""
    step = one_step()
    sections = ["".join(events).encode() for events in step.sections.values()]
    first = 1_000_000
    steps = range(
        first, first + 1 + int(size // sum(len(text.replace(b"@", b"%d" % first)) for text in sections))
    )
    with path.open("wb") as file:
        file.write(
            b'{\n  "schemaVersion": 1,\n  "baseTimeNanoseconds": 1767189312000000000,\n  "traceEvents": [\n'
        )
        for text in sections:
            file.writelines(text.replace(b"@", b"%d" % number) for number in steps)
        file.write(
            b'  {"name": "Record Window End", "ph": "i", "s": "g", "pid": "", "tid": "", "ts": 0}\n  ]\n}\n'
        )
    return step.kernels * len(steps), step.device_ns * len(steps)
