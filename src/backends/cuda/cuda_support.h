#pragma once

#include <cuda.h>

#include <memory>
#include <string_view>

#include "backend/device.h"

namespace proa::gpu {

// Throws unless `result` is success.
void check(CUresult result, std::string_view action);

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, CUresult (*)(Handle)>;

// Device memory, under an ordinary pointer.
Owned<void*> allocate_on_device(size_t bytes);

// Makes a context current for as long as this lives, and leaves the thread as its owner had it.
class InContext {
 public:
  explicit InContext(CUcontext context) { cuCtxPushCurrent(context); }
  ~InContext() { cuCtxPopCurrent(nullptr); }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
};

// With `overlaps_launches`, each kernel starts while the one before it still runs; see AWAIT_INPUTS.
std::unique_ptr<Queue> make_cuda_queue(CUcontext context, CUmemoryPool outputs, bool overlaps_launches);

}  // namespace proa::gpu
