// A dump names neither its model nor its methods, and another's record would put its times in the wrong
// layers. So each run's instructions are compared with those of the record's methods.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "importers/executorch/record.h"
#include "importers/executorch/timeline.h"

namespace opscope::importers::executorch {

class MethodChoice {
 public:
  // Reads the record that the input's options name, if they name one.
  explicit MethodChoice(const Input& dump);

  // Null if no method fits.
  const Method* method_of(const Run& run);

  // What the user should know of the choices. Throws Error if the record fitted no run.
  std::vector<std::string> notes() const;

 private:
  const Input& dump_;
  std::vector<Method> methods_;
  std::set<std::string> notes_;
  std::string first_misfit_;
  size_t fitted_runs_ = 0;
  size_t misfitted_runs_ = 0;
};

}  // namespace opscope::importers::executorch
