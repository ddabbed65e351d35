// An ExecuTorch EventTracer that records into opscope, with the paths that an imported ETDump has:
//
//   Module module("model.pte", Module::LoadMode::File, std::make_unique<opscope::ExecuTorchTracer>());
//
// It is all in this header, so that it is compiled against the application's own ExecuTorch.
#ifndef OPSCOPE_EXECUTORCH_HPP
#define OPSCOPE_EXECUTORCH_HPP

#include <executorch/runtime/core/event_tracer.h>
#include <executorch/runtime/platform/clock.h>
#include <executorch/runtime/platform/platform.h>

#include <cstdint>
#include <opscope/opscope.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace opscope {

// Like ExecuTorch's own tracer, one serves one thread at a time.
class ExecuTorchTracer : public executorch::runtime::EventTracer {
  using Entry = executorch::runtime::EventTracerEntry;
  using IdType = executorch::runtime::DelegateDebugIdType;
  using ChainId = executorch::runtime::ChainID;
  using DebugHandle = executorch::runtime::DebugHandle;
  using DelegateId = executorch::runtime::DelegateDebugIntId;
  using Tensor = executorch::aten::Tensor;
  using Logged = executorch::runtime::Result<bool>;

 public:
  void create_event_block(const char* /*name*/) override {}

  Entry start_profiling(const char* name, ChainId chain = executorch::runtime::kUnsetChainId,
                        DebugHandle handle = executorch::runtime::kUnsetDebugHandle) override {
    Entry entry = chain == kNoChain ? enter(chain_id_, debug_handle_) : enter(chain, handle);
    if (is_recording()) entry.event_id = as_id(opscope_begin(kind_of(name), name));
    return entry;
  }

  void end_profiling(Entry entry) override {
    opscope_end(static_cast<opscope_scope>(entry.event_id));
    leave(entry);
  }

  Entry start_profiling_delegate(const char* name, DelegateId number) override {
    Entry entry = enter(chain_id_, debug_handle_);
    entry.delegate_event_id_type = name != nullptr ? IdType::kStr : IdType::kInt;
    entry.event_id =
        as_id(name != nullptr ? opscope_begin(OPSCOPE_KIND_OPERATOR, name) : opscope_begin_numbered(number));
    return entry;
  }

  void end_profiling_delegate(Entry entry, const void* /*metadata*/ = nullptr,
                              size_t /*metadata_size*/ = 0) override {
    end_profiling(entry);
  }

  void log_profiling_delegate(const char* name, DelegateId number, et_timestamp_t begin, et_timestamp_t end,
                              const void* /*metadata*/ = nullptr, size_t /*metadata_size*/ = 0) override {
    if (!is_recording()) return;
    const Entry entry = enter(chain_id_, debug_handle_);
    if (name != nullptr) {
      log_delegate(name, ns_at(begin), ns_at(end));
    } else {
      log_delegate(number, ns_at(begin), ns_at(end));
    }
    leave(entry);
  }

  executorch::runtime::AllocatorID track_allocator(const char* name) override {
    allocators_.push_back({std::string("allocated: ") + (name != nullptr ? name : ""), 0});
    return static_cast<executorch::runtime::AllocatorID>(allocators_.size());
  }

  void track_allocation(executorch::runtime::AllocatorID id, size_t bytes) override {
    allocated(nullptr, bytes);
    if (id == 0 || id > allocators_.size()) return;
    Allocator& allocator = allocators_[id - 1];
    allocator.bytes += bytes;
    counter(allocator.counter_name, static_cast<double>(allocator.bytes));
  }

  // A recording holds no values. False tells the runtime that one was left out, and is no error.
  Logged log_evalue(const executorch::runtime::EValue&, executorch::runtime::LoggedEValueType) override {
    return false;
  }
  Logged log_intermediate_output_delegate(const char*, DelegateId, const Tensor&) override { return false; }
  Logged log_intermediate_output_delegate(const char*, DelegateId,
                                          const executorch::runtime::ArrayRef<Tensor>) override {
    return false;
  }
  Logged log_intermediate_output_delegate(const char*, DelegateId, const int&) override { return false; }
  Logged log_intermediate_output_delegate(const char*, DelegateId, const bool&) override { return false; }
  Logged log_intermediate_output_delegate(const char*, DelegateId, const double&) override { return false; }
  void set_delegation_intermediate_output_filter(executorch::runtime::EventTracerFilterBase*) override {}

 private:
  static constexpr ChainId kNoChain = executorch::runtime::kUnsetChainId;

  struct Instruction {
    ChainId chain;
    DebugHandle handle;
    opscope_scope scope;
    size_t open_events;
  };

  struct Allocator {
    std::string counter_name;
    std::uint64_t bytes;
  };

  static std::int64_t as_id(opscope_scope scope) { return static_cast<std::int64_t>(scope); }

  // OPERATOR_CALL wraps the kernel's own event, and must not count as a second operator.
  static unsigned kind_of(const char* text) {
    const std::string_view name = text != nullptr ? text : "";
    const bool is_wrapper =
        name == "OPERATOR_CALL" || name.substr(0, 8) == "Method::" || name.substr(0, 9) == "Program::";
    return is_wrapper ? OPSCOPE_KIND_METHOD : OPSCOPE_KIND_OPERATOR;
  }

  // The runtime does not say when an instruction begins or ends, so one lasts as long as its open events.
  Entry enter(ChainId chain, DebugHandle handle) {
    if (chain == kNoChain || !is_recording()) return {0, kNoChain, handle, 0, IdType::kNone};
    if (instructions_.empty() || instructions_.back().chain != chain || instructions_.back().handle != handle)
      instructions_.push_back({chain, handle, opscope_begin_instruction(chain, handle), 0});
    ++instructions_.back().open_events;
    return {0, chain, handle, 0, IdType::kNone};
  }

  void leave(const Entry& entry) {
    for (auto each = instructions_.end(); each != instructions_.begin();) {
      if ((--each)->chain != entry.chain_id || each->handle != entry.debug_handle) continue;
      if (--each->open_events > 0) return;
      opscope_end(each->scope);
      instructions_.erase(each);
      return;
    }
  }

  // The two clocks are compared once, so that events which the delegate laid end to end stay so.
  std::int64_t ns_at(et_timestamp_t ticks) {
    using executorch::runtime::ticks_to_ns;
    constexpr int kComparisons = 3;  // the thread can be preempted between the two, which only adds
    for (; comparisons_ < kComparisons; ++comparisons_) {
      const auto theirs = static_cast<std::int64_t>(ticks_to_ns(executorch::runtime::pal_current_ticks()));
      const std::int64_t offset_ns = now_ns() - theirs;
      if (offset_ns < offset_ns_) offset_ns_ = offset_ns;
    }
    return static_cast<std::int64_t>(ticks_to_ns(ticks) + static_cast<std::uint64_t>(offset_ns_));
  }

  std::vector<Instruction> instructions_;
  std::vector<Allocator> allocators_;
  std::int64_t offset_ns_ = INT64_MAX;
  int comparisons_ = 0;
};

}  // namespace opscope

#endif
