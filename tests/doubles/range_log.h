// Appends a line to the file that RANGE_LOG names: a thread's id, then "+" and a range's text, or "-".
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

namespace range_log {

inline thread_local int depth = 0;

inline void write_line(const std::string& text) {
  static const int file = ::open(std::getenv("RANGE_LOG"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  const std::string line = std::to_string(::gettid()) + " " + text + "\n";
  if (::write(file, line.data(), line.size()) < 0) std::abort();
}

inline int push(const char* text) {
  write_line(std::string("+") + text);
  return depth++;
}

inline int pop() {
  write_line("-");
  return --depth;
}

}  // namespace range_log
