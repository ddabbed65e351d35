// Runs an ExecuTorch program's `forward` on inputs of ones, with opscope as its event tracer.
//
//   opscope run build/host model.pte 10
//   opscope top host.opscope --by instruction,name
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <opscope/executorch.hpp>
#include <vector>

using executorch::extension::Module;

namespace {

int fail(const char* doing, executorch::runtime::Error error) {
  std::fprintf(stderr, "cannot %s: ExecuTorch's error %#x\n", doing, static_cast<unsigned>(error));
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fprintf(stderr, "usage: %s MODEL.pte [RUNS]\n", argv[0]);
    return 2;
  }
  Module module(argv[1], Module::LoadMode::File, std::make_unique<opscope::ExecuTorchTracer>());
  const auto method = module.method_meta("forward");
  if (!method.ok()) return fail("load the program", method.error());

  std::vector<executorch::extension::TensorPtr> tensors;
  std::vector<executorch::runtime::EValue> inputs;
  for (size_t i = 0; i < method->num_inputs(); ++i) {
    const auto input = method->input_tensor_meta(i);
    if (!input.ok()) return fail("make an input that is no tensor", input.error());
    tensors.push_back(
        executorch::extension::ones({input->sizes().begin(), input->sizes().end()}, input->scalar_type()));
    inputs.emplace_back(tensors.back());
  }

  for (long runs = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 10; runs > 0; --runs) {
    const auto outputs = module.forward(inputs);
    if (!outputs.ok()) return fail("run forward", outputs.error());
    if (runs > 1 || outputs->empty() || !outputs->front().isTensor()) continue;
    const auto& first = outputs->front().toTensor();
    if (first.scalar_type() == executorch::aten::ScalarType::Float && first.numel() > 0)
      std::printf("first output %.6f\n", first.const_data_ptr<float>()[0]);
  }
}
