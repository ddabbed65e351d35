// The seam between sources, which produce events, and analyses, which fold them. No one holds them all.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/counters.h"
#include "model/paths.h"

namespace opscope::model {

// A set of events that an analysis adds up. Events of group 0 are not delivered.
using GroupId = uint32_t;

struct Process {
  std::string name;  // its pid, after its host where an input spans several
  std::optional<int> rank;
  std::map<uint32_t, std::string> device_names;
  int compute_threads = 0;
  std::string cpu_name;
  CounterSet counters;  // those that were recorded; the others are missing, and not 0
  std::string why_counters_are_missing;

  // What a reader of its counts should know, as sentences.
  std::vector<std::string> counter_notes() const;
};

// Stands for the thread of device work whose launch is not known.
inline constexpr uint64_t kNoThread = UINT64_MAX;

struct Thread {
  const Process* process;
  uint64_t id;
  std::string_view name;  // where the input gives text in place of an id
};

// One finished event on a thread. Its durations leave out opscope's own stalls.
struct Span {
  int64_t begin_ns;  // since the Unix epoch
  int64_t end_ns;
  int64_t total_ns;
  int64_t self_ns;  // the total, less the union of its children
  GroupId group;
  bool nested;  // inside another span of its group
};

inline constexpr int64_t kNoLaunch = INT64_MIN;

// One kernel, copy or memset.
struct DeviceWork {
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  int64_t launch_ns = kNoLaunch;  // when the call that launched it began
  PathId path = kRoot;            // from Paths::launch
  uint32_t device = 0;
  uint64_t stream = 0;
  uint64_t correlation = 0;
  uint64_t bytes = 0;  // copied or set

  int64_t duration_ns() const { return end_ns - begin_ns; }
};

inline constexpr uint32_t kHost = UINT32_MAX;

// Memory that an allocator gave out or, with negative bytes, took back.
struct Allocation {
  int64_t at_ns = 0;
  int64_t bytes = 0;
  uint64_t address = 0;  // 0 where the input has none
  uint32_t device = kHost;
};

// The groups that device work or an allocation counts for.
struct Charge {
  GroupId own = 0;                     // device work's own
  GroupId op = 0;                      // its innermost operator's
  std::span<const GroupId> enclosing;  // of all that it came from inside, each once and none 0
};

class Fold {
 public:
  virtual ~Fold() = default;

  // The group of each path's events. A fold fills this before it is run.
  std::vector<GroupId> group_of_path;

  // A fold whose groups depend on more than the path sets this and overrides `refine`.
  bool refines = false;
  virtual GroupId refine(GroupId group, StringId /*shapes*/, int64_t /*begin_ns*/) { return group; }

  // Says whose events follow. A thread can come up more than once.
  virtual void begin_thread(const Thread& /*thread*/) {}
  virtual void add(std::span<const Span> spans) = 0;
  // These come among the events of the thread that launched, allocated or counted, whatever their groups.
  virtual void add_device(const DeviceWork& /*work*/, const Charge& /*charge*/) {}
  virtual void add_allocation(const Allocation& /*allocation*/, const Charge& /*charge*/) {}
  virtual void add_counts(const Counts& /*counts*/, const Charge& /*charge*/) {}
  virtual void mark_step(int64_t /*at_ns*/) {}
  virtual void end_thread() {}
};

}  // namespace opscope::model
