/* Calls all of the C API. */
#include <opscope/opscope.h>

int main(void) {
  const int started = opscope_start("from_c.opscope", 1);
  const opscope_scope method = opscope_begin(OPSCOPE_KIND_METHOD, "run");
  const opscope_scope instruction = opscope_begin_instruction(0, 4);
  const opscope_scope op = opscope_begin(OPSCOPE_KIND_OPERATOR, "add");
  const opscope_context context = opscope_current_context();
  const int64_t now_ns = opscope_now_ns();
  opscope_scope adoption = 0;
  opscope_allocated(&now_ns, 8);
  opscope_freed(&now_ns, 8);
  opscope_counter("depth", 5, 1.0);
  opscope_log("late", 4, now_ns, now_ns);
  opscope_end(op);
  opscope_end(instruction);
  opscope_end(method);
  opscope_step();
  adoption = opscope_adopt(context);
  opscope_end(opscope_begin_numbered(1));
  opscope_log_numbered(2, now_ns, now_ns);
  opscope_range_end(opscope_range_begin("range", 5, 0));
  opscope_end(adoption);
  if (started) opscope_stop();
  return opscope_is_recording();
}
