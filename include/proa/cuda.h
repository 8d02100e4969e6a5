/* Runs whose tensors lie in a CUDA device's memory. The model must be loaded with that device among its back ends. */
#ifndef PROA_CUDA_H
#define PROA_CUDA_H

#include <proa/proa.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct proa_cuda_terms {
  int32_t device;
  void* stream;                /* a cudaStream_t; the run starts after what is queued there */
  const uint8_t* is_on_device; /* by input; NULL where all are */
} proa_cuda_terms;

/* As proa_model_run and proa_context_run, but all outputs are in the device's memory. They are complete on return, so
 * any stream may read them. Those that Proa allocated are freed with proa_free_on_cuda. */
PROA_API proa_error* proa_model_run_on_cuda(const proa_model* model, const proa_tensor* inputs, size_t input_count,
                                            proa_tensor* outputs, size_t output_count, const proa_cuda_terms* terms);
PROA_API proa_error* proa_context_run_on_cuda(proa_context* context, const proa_tensor* inputs, size_t input_count,
                                              proa_tensor* outputs, size_t output_count, const proa_cuda_terms* terms);

/* As cudaFree, it first waits for the work that is queued on the device. */
PROA_API void proa_free_on_cuda(const proa_model* model, int32_t device, void* data);

#ifdef __cplusplus
}
#endif

#endif
