/* A library's ranges, emitted through NVIDIA's own header with nothing of opscope. Prints the levels. */
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>

static nvtxEventAttributes_t saying(int type, const void* message) {
  nvtxEventAttributes_t attributes = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  attributes.messageType = type;
  attributes.message.ascii = message;
  return attributes;
}

static void* end_range(void* id) {
  nvtxRangeEnd(*(nvtxRangeId_t*)id);
  return NULL;
}

int push(const char* name) { return nvtxRangePushA(name); }
int pop(void) { return nvtxRangePop(); }

int main(void) {
  const nvtxDomainHandle_t domain = nvtxDomainCreateA("Comm");
  const nvtxEventAttributes_t registered =
      saying(NVTX_MESSAGE_TYPE_REGISTERED, nvtxDomainRegisterStringA(domain, "allreduce"));
  const nvtxEventAttributes_t plain = saying(NVTX_MESSAGE_TYPE_ASCII, "plain");
  printf("%d ", push("outer"));
  printf("%d ", nvtxRangePushW(L"wide \u00e9\u4e2d\U0001F600"));
  nvtxMarkA("mark");
  printf("%d ", pop());

  /* Each domain has its own stack, so these two cross. */
  printf("%d ", nvtxDomainRangePushEx(domain, &registered));
  printf("%d ", pop());
  printf("%d ", nvtxDomainRangePushEx(NULL, &plain));
  printf("%d ", pop());
  printf("%d ", nvtxDomainRangePop(domain));
  printf("%d\n", pop());

  nvtxRangeId_t id = nvtxRangeStartA("handed over");
  nvtxMarkEx(&plain);
  pthread_t thread;
  pthread_create(&thread, NULL, end_range, &id);
  pthread_join(thread, NULL);
  nvtxRangeEnd(id);
  nvtxRangeEnd(id + 100);
  return 0;
}
