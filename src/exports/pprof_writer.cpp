#include "exports/pprof_writer.h"

#include <isa-l/igzip_lib.h>

#include <array>
#include <protozero/pbf_writer.hpp>

namespace opscope::exports {
namespace {

// The fields of pprof's Profile message.
enum ProfileField : uint8_t {
  kSampleType = 1,
  kSample = 2,
  kLocation = 4,
  kFunction = 5,
  kStringTable = 6,
  kTimeNanos = 9,
  kDurationNanos = 10,
  kComment = 13,
  kDefaultSampleType = 14,
};

}  // namespace

struct PprofWriter::Deflater {
  isal_zstream stream{};
  std::array<uint8_t, ISAL_DEF_LVL1_DEFAULT> scratch{};
  std::array<char, size_t{1} << 16> output{};
};

PprofWriter::PprofWriter(WholeFile& file, std::span<const ValueType> types)
    : file_(file), deflater_(std::make_unique<Deflater>()) {
  isal_zstream& stream = deflater_->stream;
  isal_deflate_init(&stream);
  stream.gzip_flag = IGZIP_GZIP;
  stream.level = 1;
  stream.level_buf = deflater_->scratch.data();
  stream.level_buf_size = static_cast<uint32_t>(deflater_->scratch.size());
  string("");
  for (const ValueType& type : types) {
    const std::array texts = {string(type.name), string(type.unit)};
    protozero::pbf_writer profile(pending_);
    protozero::pbf_writer message(profile, kSampleType);
    message.add_int64(1, texts[0]);
    message.add_int64(2, texts[1]);
  }
}

PprofWriter::~PprofWriter() = default;

// This writes a field of its own, so it must not be called while another is open.
int64_t PprofWriter::string(std::string_view text) {
  if (const auto known = strings_.find(text); known != strings_.end()) return known->second;
  protozero::pbf_writer(pending_).add_string(kStringTable, std::string(text));
  return strings_.emplace(text, strings_.size()).first->second;
}

uint64_t PprofWriter::location(std::string_view function, std::string_view file, int64_t line) {
  const std::pair texts{string(function), string(file)};
  protozero::pbf_writer profile(pending_);
  const auto [named, is_new_function] = functions_.emplace(texts, functions_.size() + 1);
  if (is_new_function) {
    // With a system name too, pprof would take it for a C++ symbol and cut off its arguments.
    protozero::pbf_writer message(profile, kFunction);
    message.add_uint64(1, named->second);
    message.add_int64(2, texts.first);
    message.add_int64(4, texts.second);
  }
  const auto [placed, is_new] = locations_.emplace(std::pair{named->second, line}, locations_.size() + 1);
  if (is_new) {
    protozero::pbf_writer message(profile, kLocation);
    message.add_uint64(1, placed->second);
    protozero::pbf_writer source(message, 4);
    source.add_uint64(1, named->second);
    source.add_int64(2, line);
  }
  return placed->second;
}

void PprofWriter::add_sample(std::span<const uint64_t> locations, std::span<const int64_t> values,
                             std::span<const Label> labels) {
  constexpr size_t kFlushBytes = size_t{1} << 20;
  std::vector<std::pair<int64_t, int64_t>> numbered;
  for (const Label& label : labels) {
    const auto* text = std::get_if<std::string>(&label.value);
    numbered.emplace_back(string(label.key),
                          text != nullptr ? string(*text) : std::get<int64_t>(label.value));
  }
  {
    protozero::pbf_writer profile(pending_);
    protozero::pbf_writer sample(profile, kSample);
    sample.add_packed_uint64(1, locations.begin(), locations.end());
    sample.add_packed_int64(2, values.begin(), values.end());
    for (size_t i = 0; i < labels.size(); ++i) {
      protozero::pbf_writer label(sample, 3);
      label.add_int64(1, numbered[i].first);
      label.add_int64(std::holds_alternative<std::string>(labels[i].value) ? 2 : 3, numbered[i].second);
    }
  }
  if (pending_.size() > kFlushBytes) flush(false);
}

void PprofWriter::finish(const model::Report& report, std::string_view default_type) {
  const auto add = [this](ProfileField field, int64_t value) {
    protozero::pbf_writer(pending_).add_int64(field, value);
  };
  if (report.first_ns <= report.last_ns) {
    add(kTimeNanos, report.first_ns);
    add(kDurationNanos, report.last_ns - report.first_ns);
  }
  for (const std::string& warning : report.warnings()) add(kComment, string(warning));
  add(kDefaultSampleType, string(default_type));
  flush(true);
}

void PprofWriter::flush(bool is_last) {
  isal_zstream& stream = deflater_->stream;
  std::array<char, size_t{1} << 16>& output = deflater_->output;
  stream.next_in = reinterpret_cast<uint8_t*>(pending_.data());
  stream.avail_in = static_cast<uint32_t>(pending_.size());
  stream.end_of_stream = is_last ? 1 : 0;
  do {
    stream.next_out = reinterpret_cast<uint8_t*>(output.data());
    stream.avail_out = static_cast<uint32_t>(output.size());
    if (isal_deflate(&stream) != COMP_OK) throw std::logic_error("ISA-L refused to compress");
    file_.write({output.data(), output.size() - stream.avail_out});
  } while (is_last ? stream.internal_state.state != ZSTATE_END : stream.avail_in > 0);
  pending_.clear();
}

}  // namespace opscope::exports
