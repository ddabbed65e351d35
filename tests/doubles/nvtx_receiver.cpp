// An NVTX injection library, which NVTX loads just as it loads that of Nsight Systems.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "range_log.h"

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable slots = nullptr;
  unsigned size = 0;
  if (callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &slots, &size) == 0 ||
      size <= NVTX_CBID_CORE_RangePop)
    return 0;
  *slots[NVTX_CBID_CORE_RangePushA] = reinterpret_cast<NvtxFunctionPointer>(range_log::push);
  *slots[NVTX_CBID_CORE_RangePop] = reinterpret_cast<NvtxFunctionPointer>(range_log::pop);
  return 1;
}
