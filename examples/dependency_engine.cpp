// A small asynchronous engine, to show how work that changes threads stays charged to what queued it.
//
//   g++ -std=c++17 -O2 -pthread examples/dependency_engine.cpp $(pkg-config --cflags --libs opscope) -o
//   engine opscope run ./engine opscope top engine.opscope --by path
//
// A custom operator's body only queues sub-operators, and returns. They run later, in the order that their
// arrays allow, on whichever worker is free. The two lines that matter are marked.
//
// `engine OPERATORS` runs that many custom operators, and numbers every name after the one it belongs to.
#include <cmath>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <opscope/opscope.hpp>
#include <string>
#include <thread>
#include <vector>

namespace {

struct Task {
  std::function<void()> work;
  opscope::Context context = opscope::Context::current();  // one: taken on the thread that queues the task
  int unfinished_inputs = 0;
  bool is_done = false;
  std::vector<std::shared_ptr<Task>> dependants;
};

struct Array {
  std::vector<double> values = std::vector<double>(2048, 1.0);
  std::shared_ptr<Task> last_user;
};

// Tasks that share an array run in the order that they were pushed.
class Engine {
 public:
  explicit Engine(int workers) {
    while (workers-- > 0) workers_.emplace_back([this] { serve(); });
  }

  ~Engine() {
    wait_for_all();
    std::unique_lock lock(mutex_);
    is_closing_ = true;
    lock.unlock();
    changed_.notify_all();
    for (std::thread& worker : workers_) worker.join();
  }

  void push(const std::vector<Array*>& arrays, std::function<void()> work) {
    const auto task = std::make_shared<Task>();
    task->work = std::move(work);
    const std::scoped_lock lock(mutex_);
    for (Array* array : arrays) {
      if (array->last_user && !array->last_user->is_done) {
        array->last_user->dependants.push_back(task);
        ++task->unfinished_inputs;
      }
      array->last_user = task;
    }
    opscope::counter("pending tasks", ++pending_);
    if (task->unfinished_inputs == 0) ready_.push_back(task);
    changed_.notify_all();
  }

  void wait_for_all() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return pending_ == 0; });
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return is_closing_ || !ready_.empty(); });
      if (ready_.empty()) return;
      const std::shared_ptr<Task> task = ready_.front();
      ready_.pop_front();
      lock.unlock();
      {
        OPSCOPE_ADOPT(task->context);  // two: whatever this worker ran before makes no difference
        task->work();
      }
      lock.lock();
      finish(*task);
    }
  }

  void finish(Task& task) {
    task.is_done = true;
    for (const std::shared_ptr<Task>& next : task.dependants) {
      if (--next->unfinished_inputs == 0) ready_.push_back(next);
    }
    task.dependants.clear();
    opscope::counter("pending tasks", --pending_);
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<Task>> ready_;
  int pending_ = 0;
  bool is_closing_ = false;
  std::vector<std::thread> workers_;
};

// One call of a custom operator, which works on an array of its own.
struct Call {
  Engine& engine;
  std::string suffix;
  Array array;

  void push_kernel(const char* name, double (*kernel)(double)) {
    engine.push({&array}, [this, name, kernel] {
      OPSCOPE_OPERATOR(name + suffix);
      for (double& value : array.values) value = kernel(value);
    });
  }

  // The body runs on a worker too. It holds the array, so its sub-operators start after it has returned.
  void push_custom(const char* name, std::function<void()> body) {
    engine.push({&array}, [this, name, body = std::move(body)] {
      OPSCOPE_OPERATOR(name + suffix);
      body();
    });
  }

  void softplus() {
    push_kernel("exp", [](double x) { return std::exp(x); });
    push_kernel("log1p", [](double x) { return std::log1p(x); });
  }

  void mish() {
    push_custom("Softplus", [this] { softplus(); });
    push_kernel("tanh", [](double x) { return std::tanh(x); });
  }

  void mish_backward() {
    push_kernel("sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); });
  }
};

}  // namespace

int main(int argc, char** argv) {
  const bool is_numbered = argc > 1;
  const long operators = is_numbered ? std::strtol(argv[1], nullptr, 10) : 200;
  std::deque<Call> calls;
  Engine engine(3);
  for (long i = 0; i < operators; ++i)
    calls.push_back({engine, is_numbered ? "#" + std::to_string(i) : "", {}});
  {
    OPSCOPE_METHOD("forward");
    for (Call& call : calls) call.push_custom("Mish", [&call] { call.mish(); });
  }
  engine.wait_for_all();
  {
    OPSCOPE_METHOD("backward", OPSCOPE_BACKWARD);
    for (Call& call : calls) call.push_custom("_backward_Mish", [&call] { call.mish_backward(); });
  }
  engine.wait_for_all();
  double sum = 0;
  for (const Call& call : calls) sum += call.array.values[0];
  std::printf("checksum %.6f\n", sum);
}
