/* Makes each type of record that the SDK and --counters write. */
#include <opscope/opscope.h>

static char fresh[8 << 12];

int main(void) {
  const opscope_scope method = opscope_begin(OPSCOPE_KIND_METHOD, "run");
  const opscope_scope instruction = opscope_begin_instruction(1, 3);
  const opscope_scope custom = opscope_begin(OPSCOPE_KIND_OPERATOR | OPSCOPE_PYTHON_BODY, "Custom");
  const opscope_context context = opscope_current_context();
  const int64_t begin_ns = opscope_now_ns();
  for (size_t at = 0; at < sizeof fresh; at += 1 << 12) ((volatile char*)fresh)[at] = 1;
  opscope_allocated(fresh, 4096);
  opscope_freed(fresh, 1024);
  while (opscope_now_ns() < begin_ns + 10000) {
  }
  opscope_log_numbered(7, begin_ns, begin_ns + 5000);
  opscope_end(custom);
  opscope_end(instruction);
  opscope_end(method);
  opscope_counter("depth", 5, -2.5);
  const opscope_scope adopted = opscope_adopt(context);
  opscope_end(opscope_begin(OPSCOPE_KIND_OPERATOR | OPSCOPE_BACKWARD, "queued"));
  opscope_end(adopted);
  return 0;
}
