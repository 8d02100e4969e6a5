// One call on a model whose inputs lie on a CUDA device. They come and go through DLPack.
#pragma once

#include "call.h"

namespace proa::python {

bool has_cuda_tensor(nb::handle feed);

// `context` is null for a run on the model itself.
nb::dict run_on_cuda(const NamedModel& model, proa_context* context, nb::handle feed, nb::handle out,
                     nb::handle stream);

}  // namespace proa::python
