// A device for the real Kineto in torch. Like Kineto's own, it reports only what lies wholly inside a window.
#include <libkineto.h>
#include <output_base.h>

#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "device_queue.h"

namespace {

using libkineto::ActivityType;
using libkineto::GenericTraceActivity;

DeviceQueue device;
std::mutex mutex;
bool is_tracing = false;
std::vector<GenericTraceActivity> activities;
std::atomic<int> windows{0};

class Session : public libkineto::IActivityProfilerSession {
 public:
  void start() override {
    const std::scoped_lock lock(mutex);
    is_tracing = true;
    ++windows;
  }

  void stop() override {
    const std::scoped_lock lock(mutex);
    is_tracing = false;
    traced_ = std::exchange(activities, {});
    std::erase_if(traced_,
                  [](const GenericTraceActivity& each) { return each.endTime > DeviceQueue::now_ns(); });
  }

  void processTrace(libkineto::ActivityLogger& logger) override {
    for (const GenericTraceActivity& activity : traced_) logger.handleGenericActivity(activity);
  }

  std::string getDeviceProperties() override { return R"({"id": 0, "name": "Plugin GPU"})"; }
  std::vector<std::string> errors() override { return {}; }
  std::unique_ptr<libkineto::DeviceInfo> getDeviceInfo() override { return nullptr; }
  std::vector<libkineto::ResourceInfo> getResourceInfos() override { return {}; }
  std::unique_ptr<libkineto::CpuTraceBuffer> getTraceBuffer() override { return nullptr; }

 private:
  std::vector<GenericTraceActivity> traced_;
};

class Profiler : public libkineto::IActivityProfiler {
 public:
  using Types = std::set<ActivityType>;

  const std::string& name() const override { return name_; }
  const Types& availableActivities() const override { return types_; }

  std::unique_ptr<libkineto::IActivityProfilerSession> configure(
      const Types& types, const libkineto::Config& /*config*/) override {
    return types.contains(ActivityType::CONCURRENT_KERNEL) ? std::make_unique<Session>() : nullptr;
  }

  std::unique_ptr<libkineto::IActivityProfilerSession> configure(int64_t /*start_ms*/,
                                                                 int64_t /*duration_ms*/, const Types& types,
                                                                 const libkineto::Config& config) override {
    return configure(types, config);
  }

 private:
  std::string name_ = "plugin";
  Types types_{ActivityType::CUDA_RUNTIME, ActivityType::CONCURRENT_KERNEL};
};

}  // namespace

extern "C" {

void plugin_register() {
  libkineto::api().registerProfilerFactory([] { return std::make_unique<Profiler>(); });
}

// On ROCm a call has the system's thread id. On CUDA it has part of pthread_self.
void plugin_launch(const char* api, const char* name, int64_t duration_ns, bool as_rocm) {
  constexpr int64_t kCallNs = 10'000;
  static const libkineto::TraceSpan span(0, 0, "plugin");
  static std::atomic<int> correlations{0};
  const int correlation = ++correlations;
  GenericTraceActivity call(span, ActivityType::CUDA_RUNTIME, api);
  call.device = libkineto::processId();
  call.resource = as_rocm ? libkineto::systemThreadId() : libkineto::threadId();
  call.startTime = DeviceQueue::now_ns();
  while ((call.endTime = DeviceQueue::now_ns()) < call.startTime + kCallNs) {
  }
  call.addMetadata("correlation", correlation);
  GenericTraceActivity kernel(span, ActivityType::CONCURRENT_KERNEL, name);
  kernel.resource = 7;
  kernel.startTime = device.enqueue(7, duration_ns);
  kernel.endTime = kernel.startTime + duration_ns;
  kernel.addMetadata("correlation", correlation);
  kernel.addMetadata("device", 0);
  kernel.addMetadata("stream", 7);
  const std::scoped_lock lock(mutex);
  if (is_tracing) activities.insert(activities.end(), {kernel, call});
}

void plugin_synchronize() { device.synchronize(); }
int plugin_windows() { return windows; }
}
