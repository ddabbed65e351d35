#include "model/profile.h"

#include <fmt/format.h>

#include <algorithm>

namespace opscope::model {

void Report::skip(const std::string& reason, const std::string& file, uint64_t byte_offset) {
  Skipped& entry = skipped[reason];
  if (entry.count++ == 0) entry.first = fmt::format("byte {} of {}", byte_offset, file);
}

void Report::merge_skipped(const Report& other) {
  for (const auto& [reason, entry] : other.skipped) {
    skipped.try_emplace(reason, Skipped{0, entry.first}).first->second.count += entry.count;
  }
}

std::vector<std::string> Report::warnings() const {
  std::vector<std::string> all = notes;
  for (const auto& [reason, entry] : skipped) {
    all.push_back(fmt::format("skipped {}: {} (first at {})", reason, entry.count, entry.first));
  }
  return all;
}

uint64_t Profile::bytes() const {
  uint64_t total = 0;
  for (const auto& source : sources_) total += source->bytes();
  return total;
}

Report Profile::run(Fold& fold) const {
  const auto total = static_cast<double>(std::max<uint64_t>(bytes(), 1));
  uint64_t done = 0;
  Report report;
  for (const auto& source : sources_) {
    source->read(fold, report, [&](uint64_t more) {
      done += more;
      if (progress_) progress_(static_cast<double>(done) / total);
    });
  }
  if (progress_) progress_(1);
  return report;
}

}  // namespace opscope::model
