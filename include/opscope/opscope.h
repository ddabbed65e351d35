/* opscope's C API, for runtimes that want their methods and operators in a profile. C99 or C++.
 *
 *   opscope_scope scope = opscope_begin(OPSCOPE_KIND_OPERATOR, "conv2d");
 *   run_convolution();
 *   opscope_end(scope);
 *
 * Any thread may call any function, but no signal handler may. None throws or changes errno, and all do
 * nothing while no recording is on. Names are copied. Define OPSCOPE_DISABLE to compile every call out.
 */
#ifndef OPSCOPE_OPSCOPE_H
#define OPSCOPE_OPSCOPE_H

#include <stddef.h>
#include <stdint.h>

#define OPSCOPE_INLINE static inline __attribute__((always_inline, unused))

/* GCC would take a new block's address for a read of its uninitialised bytes. */
#if __GNUC__ >= 11 && !defined(__clang__)
#define OPSCOPE_READS_NOTHING __attribute__((access(none, 1)))
#else
#define OPSCOPE_READS_NOTHING
#endif

/* OPSCOPE_BODY is what a function does once it is compiled out. */
#ifdef OPSCOPE_DISABLE
#define OPSCOPE_API OPSCOPE_INLINE
#define OPSCOPE_BODY(...) {__VA_ARGS__}
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#else
#define OPSCOPE_API __attribute__((visibility("default")))
#define OPSCOPE_BODY(...) ;
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* What a scope is: one kind, and any of the flags. */
enum {
  OPSCOPE_KIND_OPERATOR = 0,   /* a kernel, a custom operator or a delegate's event */
  OPSCOPE_KIND_METHOD = 2,     /* holds operators, as one inference does; views call it a range */
  OPSCOPE_BACKWARD = 0x100,    /* it and all inside it are in the backward phase */
  OPSCOPE_PYTHON_BODY = 0x2000 /* an operator that calls Python: its own time shows as NAME::pure_python */
};

/* An open scope, or 0. End it on the thread that began it. */
typedef uint64_t opscope_scope;

/* An open range, or null. End it once, on any thread. */
typedef struct opscope_range opscope_range;

/* A place in the tree of paths, to be copied freely within the process. All zeros is the root. */
typedef struct opscope_context {
  uint32_t opaque[4];
} opscope_context;

/* clang-format off */

/* ---- Recording. Under `opscope run`, a program needs none of this. */

/* Records into `folder` until opscope_stop() or exit. If a recording is on already, that one goes on in its
 * place. Returns 0 after a warning on stderr if it cannot record. Call these two from one thread at a time. */
OPSCOPE_API int opscope_start(const char* folder, int overwrite) OPSCOPE_BODY(return 0;)

/* Undoes opscope_start(). With none to undo it finishes this process's part in `opscope run`, which is
 * called for before _exit() or exec. */
OPSCOPE_API void opscope_stop(void) OPSCOPE_BODY()

#ifdef OPSCOPE_DISABLE
OPSCOPE_INLINE int opscope_is_recording(void) { return 0; }
#else
extern OPSCOPE_API int opscope_recording_flag;
OPSCOPE_INLINE int opscope_is_recording(void) {
  return __atomic_load_n(&opscope_recording_flag, __ATOMIC_RELAXED);
}
#endif

/* ---- Scopes */

/* The library's side of opscope_begin and opscope_end, for other languages and for text with no NUL. */
OPSCOPE_API opscope_scope opscope_scope_begin(unsigned kind, const char* name, size_t name_size)
    OPSCOPE_BODY(return 0;)
OPSCOPE_API void opscope_scope_end(opscope_scope scope) OPSCOPE_BODY()

OPSCOPE_INLINE opscope_scope opscope_begin(unsigned kind, const char* name) {
  return opscope_is_recording() ? opscope_scope_begin(kind, name, name ? __builtin_strlen(name) : 0) : 0;
}

OPSCOPE_INLINE void opscope_end(opscope_scope scope) {
  if (scope != 0) opscope_scope_end(scope);
}

/* Until it is ended, work belongs to this instruction. It has no time of its own. A negative chain is none. */
OPSCOPE_API opscope_scope opscope_begin_instruction(int32_t chain, uint32_t debug_handle)
    OPSCOPE_BODY(return 0;)

/* A delegate's event that has a number in place of a name. */
OPSCOPE_API opscope_scope opscope_begin_numbered(int64_t number) OPSCOPE_BODY(return 0;)

/* ---- Contexts, for work that is queued here and run elsewhere */

OPSCOPE_API opscope_context opscope_current_context(void)
    OPSCOPE_BODY(opscope_context root = {{0, 0, 0, 0}}; return root;)

/* Until it is ended, this thread's work continues the path where `context` was taken. */
OPSCOPE_API opscope_scope opscope_adopt(opscope_context context) OPSCOPE_BODY(return 0;)

/* ---- Ranges, which cost more than scopes but need not nest */

/* With `holds_work`, what this thread does meanwhile is inside the range. */
OPSCOPE_API opscope_range* opscope_range_begin(const char* name, size_t name_size, int holds_work)
    OPSCOPE_BODY(return NULL;)
OPSCOPE_API void opscope_range_end(opscope_range* range) OPSCOPE_BODY()

/* ---- Events, charged to the innermost scope */

/* CLOCK_MONOTONIC, which is also std::chrono::steady_clock. */
OPSCOPE_API int64_t opscope_now_ns(void) OPSCOPE_BODY(return 0;)

/* An operator that has already run, with times on the clock of opscope_now_ns(). */
OPSCOPE_API void opscope_log(const char* name, size_t name_size, int64_t begin_ns, int64_t end_ns)
    OPSCOPE_BODY()
OPSCOPE_API void opscope_log_numbered(int64_t number, int64_t begin_ns, int64_t end_ns) OPSCOPE_BODY()

/* The address may be null where it is not known. */
OPSCOPE_READS_NOTHING OPSCOPE_API void opscope_allocated(const void* address, size_t bytes) OPSCOPE_BODY()
OPSCOPE_READS_NOTHING OPSCOPE_API void opscope_freed(const void* address, size_t bytes) OPSCOPE_BODY()

/* The present value of something, such as a queue's length. */
OPSCOPE_API void opscope_counter(const char* name, size_t name_size, double value) OPSCOPE_BODY()

/* Ends the current step and begins the next. */
OPSCOPE_API void opscope_step(void) OPSCOPE_BODY()

/* clang-format on */

#ifdef __cplusplus
}
#endif

#ifdef OPSCOPE_DISABLE
#pragma GCC diagnostic pop
#endif
#undef OPSCOPE_BODY

#endif
