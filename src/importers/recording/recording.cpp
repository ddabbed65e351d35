#include "importers/recording/recording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <map>
#include <set>

#include "format/folder.h"
#include "importers/recording/process.h"
#include "support/text.h"

namespace opscope::importers::recording {
namespace {

namespace fs = std::filesystem;

bool has_flag(const RecordedProcess& process, format::ProcessFlag flag) {
  return (process.file.header().flags & flag) != 0;
}

bool is_still_writing(const format::ProcessFile& file) {
  const std::string name = file.path().filename().string();
  std::ifstream mappings(fmt::format("/proc/{}/maps", file.header().pid));
  for (std::string line; std::getline(mappings, line);) {
    if (line.ends_with(name)) return true;
  }
  return false;
}

// "process 7", "processes 7, 8 and 40 more"
std::string list_processes(const std::vector<std::string>& names) {
  constexpr size_t kShown = 4;
  const std::span shown(names.data(), std::min(names.size(), kShown));
  return fmt::format("process{} {}{}", names.size() > 1 ? "es" : "", fmt::join(shown, ", "),
                     names.size() > kShown ? fmt::format(" and {} more", names.size() - kShown) : "");
}

class Recording : public model::Source {
 public:
  Recording(const fs::path& input, model::Paths& paths) : paths_(paths) {
    const bool is_folder = fs::is_directory(input);
    folder_ = is_folder ? input : input.parent_path();
    window_ = format::read_window(folder_);
    std::optional<std::string> first_failure;
    for (const fs::path& file : is_folder ? format::process_files(input) : std::vector{input}) {
      try {
        processes_.push_back(open_process(file.filename().string()));
      } catch (const format::NewerFormat&) {
        throw;
      } catch (const Error& error) {
        opening_.skip("unreadable files", file.filename().string(), 0);
        if (!first_failure) first_failure = error.what();
      }
    }
    if (processes_.empty() && first_failure) throw Error(*first_failure);
    name_processes();
  }

  std::string_view format() const override { return "opscope"; }
  size_t process_count() const override { return processes_.size(); }

  uint64_t bytes() const override {
    uint64_t total = 0;
    for (const RecordedProcess* process : processes_) total += process->file.size();
    return total;
  }

  bool has_shapes() const override { return any_has(format::kHasShapes); }

  void read(model::Fold& fold, model::Report& report, const model::Advance& advance) const override {
    report.merge_skipped(opening_);
    model::SpanBatch batch(fold);
    std::vector<std::string> dead;
    std::vector<std::string> live;
    std::vector<std::string> truncated;
    for (const RecordedProcess* process : processes_) {
      const bool was_running = process->read(batch, window_, report, advance);
      if (process->file.truncated()) truncated.push_back(process->identity.name);
      // Pools and DataLoaders end their idle workers with a signal as a matter of course, and what
      // becomes of a process after a window is no part of the recording.
      const bool may_stop_idle = has_flag(*process, format::kWorker) || window_;
      if (has_flag(*process, format::kFinished) || (may_stop_idle && !was_running)) continue;
      (is_still_writing(process->file) ? live : dead).push_back(process->identity.name);
    }
    const bool stopped = fs::exists(folder_ / format::kStoppedFile);
    report.cut_short = report.cut_short || stopped || !dead.empty() || !truncated.empty();
    const auto note = [&report](bool applies, std::string text) {
      if (applies) report.notes.push_back(std::move(text));
    };
    note(stopped,
         "recording stopped before the program did, as it warned at the time; later work is missing");
    note(!stopped && !dead.empty(),
         fmt::format("cut short: {} did not exit normally; unfinished events end at the last timestamp",
                     list_processes(dead)));
    note(!truncated.empty(), fmt::format("the file of {} is truncated; events after the cut are missing",
                                         list_processes(truncated)));
    note(!live.empty(), fmt::format("still being written by {}", list_processes(live)));
    note(any_has(format::kReducedDetail),
         "recorded in the fallback mode, which inflates times and lacks outer and nested operators and "
         "backward nodes; see `opscope doctor`");
  }

 private:
  bool any_has(format::ProcessFlag flag) const {
    return std::ranges::any_of(processes_,
                               [flag](const RecordedProcess* each) { return has_flag(*each, flag); });
  }

  RecordedProcess* open_process(const std::string& name) {
    if (const auto known = by_file_.find(name); known != by_file_.end()) return known->second;
    format::ProcessFile file(folder_ / name);
    by_file_[name] = nullptr;  // what a file that claims to be its own ancestor finds
    const RecordedProcess* parent = open_parent(file.header().forked_from.data());
    if (const auto offset = file.first_damage()) opening_.skip("damaged chunks", name, *offset);
    return by_file_[name] = &storage_.emplace_back(std::move(file), parent, paths_, opening_);
  }

  // Without its parent's file, the events that use the parent's definitions are reported as lost.
  const RecordedProcess* open_parent(const std::string& name) {
    if (name.empty() || name.find('/') != std::string::npos || !fs::is_regular_file(folder_ / name))
      return nullptr;
    try {
      return open_process(name);
    } catch (const Error&) {
      return nullptr;
    }
  }

  void name_processes() {
    std::map<std::pair<std::string_view, uint32_t>, int> ranks;
    std::set<std::string_view> hosts;
    for (const RecordedProcess* process : processes_) {
      const format::FileHeader& header = process->file.header();
      hosts.emplace(header.host.data());
      if (header.rank >= 0) ranks[{header.host.data(), header.pid}] = header.rank;
    }
    for (RecordedProcess* process : processes_) {
      const format::FileHeader& header = process->file.header();
      process->identity.name = hosts.size() > 1
                                   ? to_valid_utf8(fmt::format("{}:{}", header.host.data(), header.pid))
                                   : std::to_string(header.pid);
      // A spawned DataLoader worker knows no rank of its own.
      const auto parent = ranks.find({header.host.data(), header.parent_pid});
      if (header.rank >= 0 || parent != ranks.end())
        process->identity.rank = header.rank >= 0 ? header.rank : parent->second;
    }
  }

  std::optional<format::TickWindow> window_;
  model::Paths& paths_;
  fs::path folder_;
  std::deque<RecordedProcess> storage_;
  std::map<std::string, RecordedProcess*> by_file_;
  std::vector<RecordedProcess*> processes_;
  model::Report opening_;
};

}  // namespace

bool recognises(const fs::path& input) {
  return fs::is_directory(input) ? format::is_recording_folder(input) : format::ProcessFile::has_magic(input);
}

std::unique_ptr<model::Source> open(const fs::path& input, model::Paths& paths) {
  // The program that loaded a recording may change its working folder before it asks a question.
  return std::make_unique<Recording>(fs::absolute(input), paths);
}

}  // namespace opscope::importers::recording
