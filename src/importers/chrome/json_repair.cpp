#include "importers/chrome/json_repair.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "importers/chrome/json_text.h"
#include "support/text.h"

namespace opscope::importers::chrome {
namespace {

constexpr int kMaxDepth = 200;

size_t skip_space(std::string_view text, size_t at) {
  while (at < text.size() && is_space(text[at])) ++at;
  return at;
}

bool is_event_key(std::string_view text, size_t at) {
  constexpr std::array<std::string_view, 9> kKeys = {R"("ph")",  R"("cat")",  R"("name")",
                                                     R"("pid")", R"("tid")",  R"("ts")",
                                                     R"("dur")", R"("args")", R"("id")"};
  return std::ranges::any_of(kKeys, [&](std::string_view key) {
    return text.substr(at).starts_with(key) &&
           text.substr(skip_space(text, at + key.size())).starts_with(':');
  });
}

bool event_follows_comma(std::string_view text, size_t comma) {
  const size_t brace = skip_space(text, comma + 1);
  return text.substr(brace).starts_with('{') && is_event_key(text, skip_space(text, brace + 1));
}

// A quote ends a string only if what follows it could follow a string. Where that does not give a whole
// event, a second try, `is_wary`, lets nothing but one of an event's own keys follow its name.
class Repairer {
 public:
  Repairer(std::string_view text, bool is_whole, bool is_wary, Repair& repair)
      : text_(text), is_whole_(is_whole), is_wary_(is_wary), repair_(repair), json_(repair.json) {}

  void run() {
    json_.clear();
    repair_.mended_quoting = repair_.mended_encoding = repair_.mended_bare_words = false;
    const bool is_done = value(0, '}');
    const bool is_short = ran_out_ && !(is_done && is_whole_);
    repair_.outcome = is_short  ? Repair::Outcome::kNeedsMore
                      : is_done ? Repair::Outcome::kDone
                                : Repair::Outcome::kFailed;
    repair_.length = at_;
  }

 private:
  // 0 past the end.
  char letter(size_t at) {
    ran_out_ = ran_out_ || at >= text_.size();
    return at < text_.size() ? text_[at] : '\0';
  }

  char next() { return letter(at_ = skip_space(text_, at_)); }

  // `closer` is that of the object or array around it, or a colon for a key.
  bool value(int depth, char closer) {
    const char first = next();
    if (first == '"') return string(depth, closer);
    if (first == '{' || first == '[')
      return depth < kMaxDepth && container(depth + 1, first == '{' ? '}' : ']');
    return bare_word();
  }

  bool container(int depth, char closer) {
    json_ += text_[at_++];
    for (bool is_first = true; next() != closer; is_first = false) {
      if (!is_first) {
        if (next() != ',') return false;
        ++at_;
        if (next() == closer) break;
        json_ += ',';
      }
      if (closer == '}') {
        if (next() != '"' || !string(depth, ':') || next() != ':') return false;
        json_ += text_[at_++];
      }
      if (!value(depth, closer)) return false;
    }
    json_ += text_[at_++];
    return true;
  }

  bool bare_word() {
    const size_t start = at_;
    while (std::string_view(",]}[{\":\n\0", 9).find(letter(at_)) == kNowhere) ++at_;
    std::string_view word = text_.substr(start, at_ - start);
    while (!word.empty() && is_space(word.back())) word.remove_suffix(1);
    const bool is_number = word.find_first_not_of("-+.eE0123456789") == kNowhere;
    const bool is_valid = !word.empty() && (is_number || word == "true" || word == "false" || word == "null");
    repair_.mended_bare_words = repair_.mended_bare_words || !is_valid;
    json_ += is_valid ? word : "null";
    return std::string_view(",]}\n").find(letter(at_)) != kNowhere || (ran_out_ && !word.empty());
  }

  bool key_follows(size_t at, int depth) {
    if (letter(at) != '"') return letter(at) == '}';
    if (is_wary_ && depth == 1) return is_event_key(text_, at);
    for (++at; letter(at) != '"' && !ran_out_; ++at) at += letter(at) == '\\' ? 1 : 0;
    return letter(skip_space(text_, at + 1)) == ':';
  }

  bool may_follow_string(size_t at, int depth, char closer) {
    at = skip_space(text_, at);
    const char follower = letter(at);
    if (ran_out_ || closer == ':') return ran_out_ || follower == ':';
    if (follower == ',') return closer == ']' || key_follows(skip_space(text_, at + 1), depth);
    if (follower != closer) return false;
    const char after = letter(skip_space(text_, at + 1));
    return ran_out_ || after == ',' || after == '}' || after == ']' ||
           (depth <= 1 && !is_wary_ && after == '{');
  }

  // As in "C:\runs\", "pid": 7
  bool ends_despite_backslash(size_t quote) const {
    const size_t comma = skip_space(text_, quote + 1);
    return text_.substr(comma).starts_with(',') && is_event_key(text_, skip_space(text_, comma + 1));
  }

  bool string(int depth, char closer) {
    const size_t start = ++at_;
    bool is_broken = false;
    bool is_plain = true;
    for (;; ++at_) {
      const auto byte = static_cast<unsigned char>(letter(at_));
      if (ran_out_) return false;
      if (byte == '"' && may_follow_string(at_ + 1, depth, closer)) break;
      // A string that lost its closing quote must not swallow the events after it.
      if (is_broken && byte == ',' && event_follows_comma(text_, at_)) return false;
      if (is_broken && closer == ':' && byte == '"') return false;
      is_broken = is_broken || byte == '"' || byte < ' ';
      is_plain = is_plain && byte != '\\' && byte < 0x80;
      if (byte == '\\' && !(letter(at_ + 1) == '"' && ends_despite_backslash(at_ + 1))) ++at_;
    }
    const std::string_view content = text_.substr(start, at_++ - start);
    json_ += '"';
    if (is_plain && !is_broken) {
      json_ += content;
    } else {
      append_mended(content, is_broken);
    }
    json_ += '"';
    return true;
  }

  void append_mended(std::string_view content, bool is_broken) {
    const std::optional<std::string> decoded = unescaped(content);
    const std::string_view text = decoded ? *decoded : content;
    const std::string valid = to_valid_utf8(text);
    repair_.mended_quoting = repair_.mended_quoting || is_broken || !decoded;
    repair_.mended_encoding = repair_.mended_encoding || valid.size() != text.size();
    for (const char byte : valid) {
      if (static_cast<unsigned char>(byte) < ' ') {
        json_ += fmt::format("\\u{:04x}", int{byte});
        continue;
      }
      if (byte == '"' || byte == '\\') json_ += '\\';
      json_ += byte;
    }
  }

  std::string_view text_;
  bool is_whole_;
  bool is_wary_;
  Repair& repair_;
  std::string& json_;
  size_t at_ = 0;
  bool ran_out_ = false;
};

}  // namespace

void repair_value(std::string_view text, bool is_whole, Repair& repair) {
  Repairer(text, is_whole, false, repair).run();
  const bool is_doubtful = repair.outcome == Repair::Outcome::kFailed ||
                           (repair.outcome == Repair::Outcome::kDone && repair.mended_quoting);
  if (!is_doubtful) return;
  Repair wary;
  Repairer(text, is_whole, true, wary).run();
  const bool is_better =
      wary.outcome == Repair::Outcome::kDone || (wary.outcome == Repair::Outcome::kNeedsMore && !is_whole);
  if (is_better) repair = std::move(wary);
}

size_t find_event(std::string_view text) {
  for (size_t comma = text.find(','); comma != kNowhere; comma = text.find(',', comma + 1)) {
    if (event_follows_comma(text, comma)) return skip_space(text, comma + 1);
  }
  return kNowhere;
}

}  // namespace opscope::importers::chrome
