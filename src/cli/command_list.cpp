#include "cli/metrics.h"
#include "cli/options.h"

namespace opscope::cli {

void add_commands(CLI::App& app) {
  add_run(app);
  add_views(app);
  add_metrics(app);
  add_roofline(app);
  add_doctor(app);
}

}  // namespace opscope::cli
