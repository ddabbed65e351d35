// What tests/python/test_sdk.py runs: `scenarios NAME`. It is also loaded as a library, by Python programs.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <opscope/opscope.hpp>
#include <string>
#include <thread>

namespace {

constexpr int64_t kMs = 1'000'000;
bool reports_allocations = false;

void sleep_ms(unsigned ms) { ::usleep(ms * 1000); }

void operate(const char* name) { OPSCOPE_OPERATOR(name); }

void nesting() {
  for (int run = 0; run < 3; ++run) {
    {
      OPSCOPE_METHOD("forward");
      const int64_t begin_ns = opscope::now_ns();
      {
        OPSCOPE_OPERATOR("conv");
        sleep_ms(5);
        operate("im2col");
      }
      std::printf("%lld\n", static_cast<long long>(opscope::now_ns() - begin_ns));
    }
    {
      OPSCOPE_OPERATOR("_backward_Custom", OPSCOPE_BACKWARD | OPSCOPE_PYTHON_BODY);
      operate("mul");
    }
    opscope::step();
  }
}

void faults() {
  constexpr size_t kPages = 300;
  const auto page_bytes = static_cast<size_t>(::getpagesize());
  for (int run = 0; run < 3; ++run) {
    OPSCOPE_OPERATOR("outer");
    void* pages =
        ::mmap(nullptr, kPages * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ::madvise(pages, kPages * page_bytes, MADV_NOHUGEPAGE);
    std::memset(pages, 1, 100 * page_bytes);
    OPSCOPE_OPERATOR("inner");
    std::memset(pages, 1, kPages * page_bytes);
  }
}

void names() {
  std::string reused = "first";
  operate(reused.c_str());
  reused.replace(0, 5, "other");
  operate(reused.c_str());
  operate(nullptr);
  operate("");
  operate("a/b \xff");
  operate(std::string(100'000, 'x').c_str());
  OPSCOPE_OPERATOR(std::string_view("cut here", 3));
}

// Every length, with each letter changed in turn.
void similar_names() {
  for (size_t size = 1; size <= 50; ++size) {
    for (size_t changed = 0; changed <= size; ++changed) {
      std::string name(size, 'a');
      if (changed < size) name[changed] = 'b';
      operate(name.c_str());
      operate(name.c_str());
    }
  }
}

void instructions() {
  OPSCOPE_METHOD("run");
  {
    OPSCOPE_INSTRUCTION(0, 0);
    operate("before");
    {
      OPSCOPE_INSTRUCTION(2, 7);
      operate("inner");
    }
    operate("after");
  }
  OPSCOPE_INSTRUCTION(-1, 0);
  operate("outside");
  for (uint32_t handle = 1; handle <= 1500; ++handle) {
    OPSCOPE_INSTRUCTION(0, handle);
    operate("many");
  }
}

void exceptions() {
  for (int attempt = 0; attempt < 4; ++attempt) {
    try {
      OPSCOPE_METHOD("failing");
      OPSCOPE_INSTRUCTION(0, 1);
      OPSCOPE_ADOPT(opscope::Context::current());
      OPSCOPE_OPERATOR("thrower");
      throw attempt;
    } catch (int) {
      operate("handler");
    }
  }
}

void delegates() {
  const int64_t earlier_ns = opscope::now_ns();
  sleep_ms(3);
  OPSCOPE_OPERATOR("call");
  {
    OPSCOPE_DELEGATE("named");
  }
  {
    OPSCOPE_DELEGATE(0);
  }
  const int64_t at = opscope::now_ns();
  sleep_ms(12);
  // Out of order and overlapping, and together 7 ms of the call.
  opscope::log_delegate(17, at + (8 * kMs), at + (10 * kMs));
  opscope::log_delegate("gemm", at + kMs, at + (4 * kMs));
  opscope::log_delegate("pack", at + (3 * kMs), at + (6 * kMs));
  opscope::log_delegate("earlier", earlier_ns, earlier_ns + kMs);
  opscope::log_delegate("backwards", at + kMs, at);
  opscope::log_delegate("another clock", at + (1'000'000 * kMs), at + (1'000'001 * kMs));
  opscope::log_delegate("extreme", INT64_MIN, INT64_MAX);
}

void events() {
  opscope::Context context;
  int block = 0;
  {
    OPSCOPE_OPERATOR("allocates");
    opscope::allocated(&block, 4096);
    context = opscope::Context::current();
  }
  std::thread([context] {
    OPSCOPE_ADOPT(context);
    opscope::allocated(nullptr, size_t{5} << 32);
  }).join();
  OPSCOPE_OPERATOR("frees");
  opscope::freed(&block, 4096);
  for (int i = 0; i < 3000; ++i) opscope::counter("queue", (i % 7) - 2.5);
  opscope::counter("queue", std::numeric_limits<double>::quiet_NaN());
}

void contexts() {
  opscope::Context context;
  for (int hop = 0; hop < 100; ++hop) {
    OPSCOPE_ADOPT(context);
    OPSCOPE_OPERATOR("hop");
    context = opscope::Context::current();
  }
  OPSCOPE_METHOD("worker");
  {
    OPSCOPE_ADOPT(opscope::Context(opscope_context{{12345, 999'999, 7, 1}}));
    operate("from another process");
  }
  operate("own");
}

void ranges() {
  OPSCOPE_METHOD("server");
  opscope::Range request("request");
  operate("meanwhile");
  std::thread([&request] {
    sleep_ms(5);
    request.end();
  }).join();
  sleep_ms(200);
}

void own_recordings() {
  operate("before");
  opscope::Context stale;
  opscope_scope left_open = 0;
  {
    const opscope::Recording recording("first.opscope");
    operate("one");
    left_open = opscope_begin(OPSCOPE_KIND_METHOD, "open");
    stale = opscope::Context::current();
  }
  const opscope::Recording recording("second.opscope");
  OPSCOPE_METHOD("outer");
  opscope_end(left_open);
  operate("two");
  OPSCOPE_ADOPT(stale);
  operate("adopted");
  std::printf("%d\n", static_cast<int>(static_cast<bool>(recording)));
}

void forks() {
  OPSCOPE_METHOD("parent");
  operate("before");
  const pid_t child = ::fork();
  for (int i = 0; i < 5000; ++i) operate(child == 0 ? "in child" : "in parent");
  if (child != 0) {
    ::waitpid(child, nullptr, 0);
    return;
  }
  opscope_stop();
  ::_exit(0);
}

void crash() {
  OPSCOPE_METHOD("forward");
  operate("fine");
  OPSCOPE_OPERATOR("faulty");
  ::raise(SIGKILL);
}

// Scopes in the places where a library is least ready for them.
struct AtExit {
  ~AtExit() {
    if (name != nullptr) operate(name);
  }
  const char* name = nullptr;
} at_exit;

void awkward() {
  at_exit.name = "static destructor";
  reports_allocations = true;
  for (int i = 0; i < 50; ++i) {
    std::thread([] {
      thread_local AtExit at_thread_exit;
      at_thread_exit.name = "thread destructor";
      operate("short thread");
    }).join();
  }
  for (int i = 0; i < 100'000; ++i) {
    errno = EDOM;
    operate("many");
    if (errno != EDOM) std::abort();
  }
  std::thread([] {
    while (true) {
      operate("still running");
      sleep_ms(1);
    }
  }).detach();
}

}  // namespace

void* operator new(size_t bytes) {
  void* block = std::malloc(bytes);
  if (reports_allocations) opscope::allocated(block, bytes);
  return block;
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

// A native operator that calls back, first itself and then from a thread of its own.
extern "C" void native_operator(void (*callback)()) {
  OPSCOPE_OPERATOR("native");
  operate("kernel");
  callback();
  std::thread([callback, context = opscope::Context::current()] {
    OPSCOPE_ADOPT(context);
    OPSCOPE_OPERATOR("queued");
    callback();
  }).join();
}

int main(int argc, char** argv) {
  const std::pair<const char*, void (*)()> scenarios[] = {{"nesting", nesting},
                                                          {"faults", faults},
                                                          {"names", names},
                                                          {"similar_names", similar_names},
                                                          {"instructions", instructions},
                                                          {"exceptions", exceptions},
                                                          {"delegates", delegates},
                                                          {"events", events},
                                                          {"contexts", contexts},
                                                          {"ranges", ranges},
                                                          {"own_recordings", own_recordings},
                                                          {"forks", forks},
                                                          {"crash", crash},
                                                          {"awkward", awkward}};
  for (const auto& [name, scenario] : scenarios) {
    if (argc != 2 || std::string(argv[1]) != name) continue;
    scenario();
    return 0;
  }
  return 2;
}
