#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace opscope::model {

// The intervals that are open during a sweep by start, longest first. They need not nest.
template <class Value>
class OpenIntervals {
 public:
  struct Entry {
    int64_t end_ns;
    int64_t first_end_ns;  // among this entry and those below it
    Value value;
  };

  void push(int64_t end_ns, const Value& value) {
    entries_.push_back({end_ns, std::min(end_ns, first_end_ns()), value});
  }

  // Removes, in the order that they end, those that are over when this interval begins. One that ends at that
  // very moment still contains an interval of no length. `closed` gets each, and the index that it had.
  template <class Closed>
  void close_before(int64_t begin_ns, int64_t end_ns, const Closed& closed) {
    while (!entries_.empty() && first_end_ns() <= begin_ns && first_end_ns() < end_ns) {
      size_t index = entries_.size() - 1;
      while (entries_[index].end_ns != first_end_ns()) --index;
      const Entry entry = entries_[index];
      entries_.erase(entries_.begin() + static_cast<ptrdiff_t>(index));
      for (size_t above = index; above < entries_.size(); ++above) {
        entries_[above].first_end_ns =
            std::min(entries_[above].end_ns, above == 0 ? INT64_MAX : entries_[above - 1].first_end_ns);
      }
      closed(entry, index);
    }
  }

  bool all_contain(int64_t end_ns) const { return first_end_ns() >= end_ns; }
  size_t size() const { return entries_.size(); }
  Entry& operator[](size_t index) { return entries_[index]; }

 private:
  int64_t first_end_ns() const { return entries_.empty() ? INT64_MAX : entries_.back().first_end_ns; }

  std::vector<Entry> entries_;
};

}  // namespace opscope::model
