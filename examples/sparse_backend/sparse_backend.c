/* A back end for matrix products whose constant weights are nearly all zeros, as pruned ones are.
 *
 *   cmake -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build
 *   proa profile model.onnx --backends build/libsparse.so,cpu
 *
 * A weight of zero is skipped, even where the input is infinite. */
#include <proa/extend.h>
#include <stdlib.h>

/* The operands of the primitive MatMul. */
enum { DATA, WEIGHTS, BIAS };

/* It takes weights of which at most one in this many is not zero. */
enum { SPARSITY = 50 };

typedef struct weight {
  int64_t row;
  float value;
} weight;

/* The weights that are not zero, one column after another. */
typedef struct kernel {
  int64_t depth;
  int64_t columns;
  size_t* ends; /* of each column, in `weights` */
  weight* weights;
} kernel;

static int64_t flag(const proa_node* node, const char* name) {
  const proa_attribute* attribute = proa_node_attribute(node, name);
  return attribute != NULL && attribute->kind == PROA_ATTRIBUTE_INTEGER ? attribute->integers[0] : -1;
}

static size_t count_nonzero(const proa_tensor* tensor) {
  size_t count = 0;
  for (size_t i = 0; i < tensor->bytes / sizeof(float); ++i) count += ((const float*)tensor->data)[i] != 0;
  return count;
}

/* All axes but the last. */
static int64_t count_rows(const proa_tensor* tensor) {
  int64_t rows = 1;
  for (int axis = 0; axis + 1 < tensor->rank; ++axis) rows *= tensor->shape[axis];
  return rows;
}

static void offer(const proa_node* node, proa_terms* terms) {
  /* Only MatMul has this attribute. */
  if (flag(node, "transpose_a") != 0) return;
  const proa_tensor* weights = &node->inputs[WEIGHTS];
  if (weights->dtype != PROA_FLOAT32 || weights->rank != 2 || weights->data == NULL || weights->bytes == 0) return;
  if (count_nonzero(weights) * SPARSITY > weights->bytes / sizeof(float)) return;
  terms->kernel = "sparse_product";
  terms->packed_inputs = 1U << WEIGHTS;
}

static double estimate(const proa_node* node) {
  const int64_t* shape = node->inputs[WEIGHTS].shape;
  return 50 + (double)count_rows(&node->outputs[0]) * (double)shape[0] * (double)shape[1] / SPARSITY;
}

static void release(void* compiled) {
  kernel* self = compiled;
  free(self->ends);
  free(self->weights);
  free(self);
}

static proa_error* compile(const proa_node* node, void** compiled) {
  const proa_tensor* dense = &node->inputs[WEIGHTS];
  const int64_t is_transposed = flag(node, "transpose_b");
  kernel* self = calloc(1, sizeof *self);
  if (self == NULL) return proa_error_create(PROA_OUT_OF_MEMORY, "no room for a kernel");
  self->depth = dense->shape[is_transposed];
  self->columns = dense->shape[!is_transposed];
  self->ends = calloc(self->columns, sizeof *self->ends);
  self->weights = calloc(count_nonzero(dense) + 1, sizeof *self->weights);
  if (self->ends == NULL || self->weights == NULL) {
    release(self);
    return proa_error_create(PROA_OUT_OF_MEMORY, "no room for the weights");
  }

  size_t count = 0;
  for (int64_t column = 0; column < self->columns; ++column) {
    for (int64_t row = 0; row < self->depth; ++row) {
      const int64_t at = is_transposed ? column * self->depth + row : row * self->columns + column;
      const float value = ((const float*)dense->data)[at];
      if (value != 0) self->weights[count++] = (weight){row, value};
    }
    self->ends[column] = count;
  }
  *compiled = self;
  return NULL;
}

/* Contexts share the kernel, so this changes nothing in it. */
static proa_error* run(const void* compiled, const proa_node* node) {
  const kernel* self = compiled;
  const float* bias = node->input_count > BIAS ? node->inputs[BIAS].data : NULL;
  const float* x = node->inputs[DATA].data;
  float* y = node->outputs[0].data;
  for (int64_t rows = count_rows(&node->outputs[0]); rows > 0; --rows, x += self->depth, y += self->columns) {
    size_t at = 0;
    for (int64_t column = 0; column < self->columns; ++column) {
      float sum = bias != NULL ? bias[column] : 0;
      for (; at < self->ends[column]; ++at) sum += x[self->weights[at].row] * self->weights[at].value;
      y[column] = sum;
    }
  }
  return NULL;
}

const proa_backend proa_backend_entry = {PROA_BACKEND_VERSION, "sparse", "1", offer, estimate, compile, run, release};
