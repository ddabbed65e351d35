#pragma once

#include <stdexcept>

namespace opscope {

// Bad usage or input. The message names the cause and the next step, and is shown to the user as it is.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace opscope
