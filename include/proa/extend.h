/* Operators and back ends of one's own. docs/extending.md is the guide. Proa may call all these functions from several
 * threads at once. */
#ifndef PROA_EXTEND_H
#define PROA_EXTEND_H

#include <proa/proa.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For the functions below to return. The message is copied. */
PROA_API proa_error* proa_error_create(proa_status status, const char* message);

typedef enum proa_attribute_kind {
  PROA_ATTRIBUTE_INTEGER,
  PROA_ATTRIBUTE_REAL,
  PROA_ATTRIBUTE_TEXT,
  PROA_ATTRIBUTE_INTEGERS,
  PROA_ATTRIBUTE_REALS
} proa_attribute_kind;

/* One of the pointers is set, by the kind. `count` is of numbers, or of the bytes before the text's closing NUL. */
typedef struct proa_attribute {
  const char* name;
  proa_attribute_kind kind;
  size_t count;
  const int64_t* integers;
  const double* reals;
  const char* text;
} proa_attribute;

/* Valid during the call that it is passed to. An absent input has the type PROA_NONE. While a model loads, a free size
 * is -1 and only constants have `data`. Inputs must not be written to. */
typedef struct proa_node {
  const char* op;
  const proa_attribute* attributes;
  size_t attribute_count;
  const proa_tensor* inputs;
  size_t input_count;
  proa_tensor* outputs;
  size_t output_count;
} proa_node;

/* NULL where the node lacks it. */
PROA_API const proa_attribute* proa_node_attribute(const proa_node* node, const char* name);

/* Operators. The outputs must depend only on the inputs and attributes. */

typedef struct proa_operator {
  const char* name; /* for ONNX "Op" or "domain::Op"; for TFLite and circle the custom code */
  void* user;
  /* Sets each output's dtype, rank and shape; with NULL, each is like the first input. If it leaves a size at -1 while
   * loading, it is asked again before each run, with all sizes and data. */
  proa_error* (*infer)(void* user, proa_node* node);
  proa_error* (*run)(void* user, const proa_node* node); /* fills the outputs */
  void (*release)(void* user); /* may be NULL; called once no options or model use the operator */
} proa_operator;

/* Takes the place of any operator of that name, built-in ones too. Even if this fails, `release` will be called. */
PROA_API proa_error* proa_options_add_operator(proa_options* options, const proa_operator* op);

/* Back ends. A shared library exports one as `proa_backend_entry`, and the option "backends" takes the library's path.
 * It is asked about Proa's primitives, one at a time, and works in the host's memory. */

#define PROA_BACKEND_VERSION 1

typedef struct proa_terms {
  const char* kernel;     /* a name that outlives the call; left NULL, it declines the node */
  uint32_t packed_inputs; /* one bit for each constant that `compile` copies; `run` gets no data for those */
} proa_terms;

typedef struct proa_backend {
  uint32_t version; /* PROA_BACKEND_VERSION */
  const char* name;
  const char* identity; /* all that its speed depends on; timings of another identity are left unused */
  void (*offer)(const proa_node* node, proa_terms* terms);
  double (*estimate)(const proa_node* node); /* nanoseconds; the node has typical sizes and no data */
  proa_error* (*compile)(const proa_node* node, void** kernel);
  proa_error* (*run)(const void* kernel, const proa_node* node);
  void (*release)(void* kernel);
} proa_backend;

PROA_API extern const proa_backend proa_backend_entry;

#ifdef __cplusplus
}
#endif

#endif
