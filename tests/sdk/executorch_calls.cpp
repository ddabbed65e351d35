// The calls of ExecuTorch's EventTracer that its runtime and XNNPACK never make, through its own hooks.
#define ET_EVENT_TRACER_ENABLED
#include <executorch/runtime/core/event_tracer_hooks.h>
#include <executorch/runtime/core/event_tracer_hooks_delegate.h>
#include <unistd.h>

#include <opscope/executorch.hpp>

int main() {
  namespace et = executorch::runtime;
  et::pal_init();
  opscope::ExecuTorchTracer tracer;
  const et::internal::EventTracerProfileMethodScope method(&tracer, "Method::execute");
  const et::internal::EventTracerProfileInstructionScope instruction(&tracer, 1, 4);
  const et::internal::EventTracerProfileOpScope call(&tracer, "DELEGATE_CALL");
  et::event_tracer_end_profiling_delegate(&tracer,
                                          et::event_tracer_start_profiling_delegate(&tracer, nullptr, 0));
  et::event_tracer_end_profiling_delegate(&tracer,
                                          et::event_tracer_start_profiling_delegate(&tracer, "named", -1));
  const et_timestamp_t begin = et::pal_current_ticks();
  ::usleep(3000);
  et::event_tracer_log_profiling_delegate(&tracer, nullptr, 9, begin, begin + 2'000'000);
  const et::AllocatorID arena = et::internal::event_tracer_track_allocator(&tracer, "arena");
  et::internal::event_tracer_track_allocation(&tracer, arena, 100);
  et::internal::event_tracer_track_allocation(&tracer, arena, 28);
  return tracer.log_evalue(et::EValue(), et::LoggedEValueType::kProgramOutput).ok() ? 0 : 1;
}
