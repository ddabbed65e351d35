// The seam between sources, which produce events, and analyses, which fold them. No one holds them all.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/paths.h"

namespace opscope::model {

// A set of events that an analysis adds up. Events of group 0 are not delivered.
using GroupId = uint32_t;

struct Process {
  std::string name;  // its pid, after its host where an input spans several
  std::optional<int> rank;
};

struct Thread {
  const Process* process;
  uint64_t id;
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
  virtual void mark_step(int64_t /*at_ns*/) {}
  virtual void end_thread() {}
};

}  // namespace opscope::model
