/* Makes each allocation of a load and a run fail in turn. Each time that must be an error, and leak nothing. */
#include <errno.h>
#include <proa/proa.h>
#include <stdio.h>

void* __libc_malloc(size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);
void __libc_free(void* data);

static long until_failure = -1;
static long live_blocks = 0;

static void* counted(size_t alignment, size_t bytes) {
  if (until_failure-- == 0) return NULL;
  void* data = alignment > 0 ? __libc_memalign(alignment, bytes) : __libc_malloc(bytes);
  live_blocks += data != NULL;
  return data;
}

PROA_API void* malloc(size_t bytes) { return counted(0, bytes); }
PROA_API void* aligned_alloc(size_t alignment, size_t bytes) { return counted(alignment, bytes); }
PROA_API int posix_memalign(void** data, size_t alignment, size_t bytes) {
  return (*data = counted(alignment, bytes)) ? 0 : ENOMEM;
}

PROA_API void free(void* data) {
  live_blocks -= data != NULL;
  __libc_free(data);
}

/* Returns 0, or the status of the first error. */
static int load_and_run(void) {
  float pixels[64] = {0};
  const proa_tensor input = {pixels, sizeof pixels, PROA_FLOAT32, 4, {1, 1, 8, 8}};
  proa_tensor output = {0};
  proa_options* options = NULL;
  proa_model* model = NULL;
  proa_error* error = proa_options_create(&options);
  if (!error) error = proa_options_set(options, "threads", "1");
  if (!error) error = proa_model_load("digits.onnx", options, &model);
  if (!error) error = proa_model_run(model, &input, 1, &output, 1);
  const int status = error ? (int)proa_error_status(error) : 0;
  proa_error_free(error);
  proa_free(output.data);
  proa_model_free(model);
  proa_options_free(options);
  return status;
}

int main(void) {
  load_and_run();
  const long usual_blocks = live_blocks;
  long turn = 0;
  for (; turn == 0 || until_failure < 0; ++turn) {
    until_failure = turn;
    const int status = load_and_run();
    if ((status != 0 && status != PROA_OUT_OF_MEMORY) || live_blocks != usual_blocks) {
      printf("allocation %ld: status %d, and %ld blocks leaked\n", turn, status, live_blocks - usual_blocks);
      return 1;
    }
  }
  return turn < 100;
}
