// opscope's C++17 API: scopes that end themselves, however they are left.
//
//   void Interpreter::run() {
//     OPSCOPE_METHOD("forward");
//     for (const Node& node : nodes_) {
//       OPSCOPE_OPERATOR(node.name);
//       node.kernel();
//     }
//   }
//
// opscope.h has the rules. With OPSCOPE_DISABLE, the macros do not even evaluate their arguments.
#ifndef OPSCOPE_OPSCOPE_HPP
#define OPSCOPE_OPSCOPE_HPP

#include <opscope/opscope.h>

#include <cstddef>
#include <cstdint>
#include <utility>

// Inlined even without optimisation, so that a disabled build has none of these symbols.
#define OPSCOPE_HOOK inline __attribute__((always_inline))

namespace opscope {

// A name that is measured only if it is recorded. It must outlive the call that it is passed to.
class Name {
 public:
  OPSCOPE_HOOK Name(const char* text) noexcept : data_(text), size_(kUnmeasured) {}
  template <class Text, class = decltype(std::declval<const Text&>().data())>
  OPSCOPE_HOOK Name(const Text& text) noexcept : data_(text.data()), size_(text.size()) {}

  OPSCOPE_HOOK const char* data() const noexcept { return data_; }
  OPSCOPE_HOOK std::size_t size() const noexcept {
    if (size_ != kUnmeasured) return size_;
    return data_ == nullptr ? 0 : __builtin_strlen(data_);
  }

 private:
  static constexpr std::size_t kUnmeasured = SIZE_MAX;

  const char* data_;
  std::size_t size_;
};

OPSCOPE_HOOK bool is_recording() noexcept { return opscope_is_recording() != 0; }

// Where the calling thread is in the tree of paths. Store one in a work item as it is queued.
class Context {
 public:
  // The root.
  OPSCOPE_HOOK Context() noexcept : value_{} {}
  OPSCOPE_HOOK explicit Context(opscope_context value) noexcept : value_(value) {}

  OPSCOPE_HOOK static Context current() noexcept {
    return is_recording() ? Context(opscope_current_context()) : Context();
  }

  OPSCOPE_HOOK opscope_context value() const noexcept { return value_; }

 private:
  opscope_context value_;
};

// A scope ends on the thread that began it, so a coroutine must not hold one while it is suspended.
class Scope {
 public:
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 protected:
  OPSCOPE_HOOK explicit Scope(opscope_scope scope) noexcept : scope_(scope) {}
  OPSCOPE_HOOK Scope(unsigned kind, Name name) noexcept
      : scope_(is_recording() ? opscope_scope_begin(kind, name.data(), name.size()) : 0) {}
  OPSCOPE_HOOK ~Scope() { opscope_end(scope_); }

 private:
  opscope_scope scope_;
};

// `flags` are OPSCOPE_BACKWARD and OPSCOPE_PYTHON_BODY.
struct MethodScope : Scope {
  OPSCOPE_HOOK explicit MethodScope(Name name, unsigned flags = 0) noexcept
      : Scope(OPSCOPE_KIND_METHOD | flags, name) {}
  OPSCOPE_HOOK ~MethodScope() = default;
};

struct OperatorScope : Scope {
  OPSCOPE_HOOK explicit OperatorScope(Name name, unsigned flags = 0) noexcept
      : Scope(OPSCOPE_KIND_OPERATOR | flags, name) {}
  OPSCOPE_HOOK ~OperatorScope() = default;
};

// Sets the chain and debug handle of the work inside it. Afterwards the previous ones apply again.
struct InstructionScope : Scope {
  OPSCOPE_HOOK InstructionScope(std::int32_t chain, std::uint32_t debug_handle) noexcept
      : Scope(is_recording() ? opscope_begin_instruction(chain, debug_handle) : 0) {}
  OPSCOPE_HOOK ~InstructionScope() = default;
};

// A delegate's event is known by a name or by a number.
struct DelegateScope : Scope {
  OPSCOPE_HOOK explicit DelegateScope(Name name) noexcept : Scope(OPSCOPE_KIND_OPERATOR, name) {}
  OPSCOPE_HOOK explicit DelegateScope(std::int64_t number) noexcept
      : Scope(is_recording() ? opscope_begin_numbered(number) : 0) {}
  OPSCOPE_HOOK ~DelegateScope() = default;
};

// Charges a worker's work to whatever queued it, even if that has returned.
struct ContextScope : Scope {
  OPSCOPE_HOOK explicit ContextScope(Context context) noexcept
      : Scope(is_recording() ? opscope_adopt(context.value()) : 0) {}
  OPSCOPE_HOOK ~ContextScope() = default;
};

// Times something that moves between threads, such as a request. No other work is inside it.
class Range {
 public:
  OPSCOPE_HOOK explicit Range(Name name) noexcept
      : range_(is_recording() ? opscope_range_begin(name.data(), name.size(), 0) : nullptr) {}
  OPSCOPE_HOOK Range(Range&& other) noexcept : range_(other.release()) {}
  Range& operator=(Range&&) = delete;
  OPSCOPE_HOOK ~Range() { end(); }

  OPSCOPE_HOOK void end() noexcept {
    if (range_ != nullptr) opscope_range_end(release());
  }

 private:
  OPSCOPE_HOOK opscope_range* release() noexcept {
    opscope_range* range = range_;
    range_ = nullptr;
    return range;
  }

  opscope_range* range_;
};

// Records while it lives, for a program that is not started by `opscope run`.
class Recording {
 public:
  OPSCOPE_HOOK explicit Recording(const char* folder, bool overwrite = false) noexcept
      : started_(opscope_start(folder, overwrite ? 1 : 0) != 0) {}
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  OPSCOPE_HOOK ~Recording() {
    if (started_) opscope_stop();
  }

  OPSCOPE_HOOK explicit operator bool() const noexcept { return started_; }

 private:
  bool started_;
};

OPSCOPE_HOOK std::int64_t now_ns() noexcept { return opscope_now_ns(); }

// A delegate's event that has already run, with times from now_ns().
OPSCOPE_HOOK void log_delegate(Name name, std::int64_t begin_ns, std::int64_t end_ns) noexcept {
  if (is_recording()) opscope_log(name.data(), name.size(), begin_ns, end_ns);
}

OPSCOPE_HOOK void log_delegate(std::int64_t number, std::int64_t begin_ns, std::int64_t end_ns) noexcept {
  if (is_recording()) opscope_log_numbered(number, begin_ns, end_ns);
}

OPSCOPE_READS_NOTHING OPSCOPE_HOOK void allocated(const void* address, std::size_t bytes) noexcept {
  if (is_recording()) opscope_allocated(address, bytes);
}

OPSCOPE_READS_NOTHING OPSCOPE_HOOK void freed(const void* address, std::size_t bytes) noexcept {
  if (is_recording()) opscope_freed(address, bytes);
}

OPSCOPE_HOOK void counter(Name name, double value) noexcept {
  if (is_recording()) opscope_counter(name.data(), name.size(), value);
}

OPSCOPE_HOOK void step() noexcept {
  if (is_recording()) opscope_step();
}

}  // namespace opscope

#define OPSCOPE_JOIN_NOW(left, right) left##right
#define OPSCOPE_JOIN(left, right) OPSCOPE_JOIN_NOW(left, right)

#ifdef OPSCOPE_DISABLE
// The arguments still have to compile, and count as used.
#define OPSCOPE_SCOPE(Type, ...) static_cast<void>(sizeof((::opscope::Type(__VA_ARGS__), 0)))
#else
#define OPSCOPE_SCOPE(Type, ...) const ::opscope::Type OPSCOPE_JOIN(opscope_scope_, __COUNTER__)(__VA_ARGS__)
#endif

// Each lasts to the end of the enclosing block.
#define OPSCOPE_METHOD(...) OPSCOPE_SCOPE(MethodScope, __VA_ARGS__)
#define OPSCOPE_OPERATOR(...) OPSCOPE_SCOPE(OperatorScope, __VA_ARGS__)
#define OPSCOPE_INSTRUCTION(...) OPSCOPE_SCOPE(InstructionScope, __VA_ARGS__)
#define OPSCOPE_DELEGATE(...) OPSCOPE_SCOPE(DelegateScope, __VA_ARGS__)
#define OPSCOPE_ADOPT(...) OPSCOPE_SCOPE(ContextScope, __VA_ARGS__)

#endif
