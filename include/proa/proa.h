/* Proa's C interface. Functions that can fail return NULL on success, or an error that the caller frees. */
#ifndef PROA_PROA_H
#define PROA_PROA_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PROA_API __attribute__((visibility("default")))
#define PROA_MAX_RANK 12

PROA_API const char* proa_version(void);

/* Errors */

typedef enum proa_status {
  PROA_INVALID_ARGUMENT = 1, /* a wrong option, or a wrong input name, type, shape or value */
  PROA_FILE_ERROR = 2,       /* a file cannot be opened or read */
  PROA_INVALID_MODEL = 3,    /* the model is damaged or breaks its format's rules */
  PROA_UNSUPPORTED = 4,      /* the model is valid, but needs something that Proa lacks */
  PROA_OUT_OF_MEMORY = 5,
  PROA_INTERNAL_ERROR = 6,
  PROA_CANCELLED = 7,
  PROA_TIMED_OUT = 8,
  PROA_QUEUE_FULL = 9
} proa_status;

typedef struct proa_error proa_error;

PROA_API proa_status proa_error_status(const proa_error* error);
/* Valid until the error is freed. */
PROA_API const char* proa_error_message(const proa_error* error);
PROA_API void proa_error_free(proa_error* error);

/* Tensors */

typedef enum proa_dtype {
  PROA_NONE = 0, /* marks an input that is not given */
  PROA_FLOAT32,
  PROA_FLOAT16,
  PROA_BFLOAT16,
  PROA_FLOAT64,
  PROA_INT8,
  PROA_UINT8,
  PROA_INT16,
  PROA_UINT16,
  PROA_INT32,
  PROA_UINT32,
  PROA_INT64,
  PROA_UINT64,
  PROA_BOOL,
  PROA_INT4, /* two to a byte, low half first */
  PROA_UINT4
} proa_dtype;

/* NumPy's name for the type, such as "float32". */
PROA_API const char* proa_dtype_name(proa_dtype dtype);
PROA_API size_t proa_dtype_bits(proa_dtype dtype);

/* A dense tensor in row-major order. `bytes` is the size of the memory at `data`. */
typedef struct proa_tensor {
  void* data;
  size_t bytes;
  proa_dtype dtype;
  int32_t rank;
  int64_t shape[PROA_MAX_RANK];
} proa_tensor;

/* Frees the `data` of a tensor that Proa allocated. */
PROA_API void proa_free(void* data);

/* Decodes an ONNX TensorProto (a .pb file's content). Free tensor->data with proa_free. */
PROA_API proa_error* proa_tensor_from_onnx(const void* data, size_t bytes, proa_tensor* tensor);

/* Options: the same names as in Python, on the command line and, as PROA_NAME, in the environment */

typedef enum proa_option_kind {
  PROA_OPTION_SINGLE, /* setting it again replaces the value */
  PROA_OPTION_LIST,   /* each proa_options_set adds an item */
  PROA_OPTION_MAP     /* each proa_options_set_entry adds an entry; proa_options_set takes "KEY=VALUE" */
} proa_option_kind;

typedef struct proa_option_info {
  const char* name;
  const char* help;
  proa_option_kind kind;
} proa_option_info;

typedef struct proa_options proa_options;

/* NULL past the last option. */
PROA_API const proa_option_info* proa_option_at(size_t index);
PROA_API proa_error* proa_options_create(proa_options** options);
PROA_API proa_error* proa_options_set(proa_options* options, const char* name, const char* value);
PROA_API proa_error* proa_options_set_entry(proa_options* options, const char* name, const char* key,
                                            const char* value);
PROA_API void proa_options_free(proa_options* options);

/* Back ends */

/* Calls `visit` for each back end and device, with what it is or why it cannot start. This loads the plug-ins. */
PROA_API proa_error* proa_list_backends(void (*visit)(void* user, const char* name, int available, const char* text),
                                        void* user);

/* Models: immutable, and safe to use from any number of threads */

typedef struct proa_model proa_model;

/* `options` may be NULL. Once these return, the file or memory is no longer needed. */
PROA_API proa_error* proa_model_load(const char* path, const proa_options* options, proa_model** model);
PROA_API proa_error* proa_model_load_bytes(const void* data, size_t bytes, const proa_options* options,
                                           proa_model** model);
/* Contexts and outputs stay valid. */
PROA_API void proa_model_free(proa_model* model);

/* An input or output, valid as long as its model. */
typedef struct proa_port {
  const char* name;
  proa_dtype dtype;
  int32_t rank;
  const int64_t* shape;         /* -1 where the size is free */
  const char* const* dim_names; /* the file's name for each free size, or "" */
  int32_t optional;             /* an input with a default value */
  /* real = scale * (stored - zero_point). None where not quantized; several lie along quantized_axis. */
  size_t scale_count;
  const float* scales;
  const int64_t* zero_points;
  int32_t quantized_axis;
  int32_t tensor_index; /* its number in a TFLite or circle subgraph, or -1 */
} proa_port;

PROA_API size_t proa_model_input_count(const proa_model* model);
PROA_API size_t proa_model_output_count(const proa_model* model);
/* NULL past the last. */
PROA_API const proa_port* proa_model_input(const proa_model* model, size_t index);
PROA_API const proa_port* proa_model_output(const proa_model* model, size_t index);
PROA_API proa_error* proa_model_find_input(const proa_model* model, const char* name, size_t* index);
PROA_API proa_error* proa_model_find_output(const proa_model* model, const char* name, size_t* index);

/* A tensor that a node of the file computes, which the option "outputs" can ask for. Valid as long as its model. */
typedef struct proa_tensor_info {
  const char* name;
  const char* node;
  const char* op;
} proa_tensor_info;

/* Those of the main graph that the outputs need, in running order, without constants. All NULL past the last. */
PROA_API size_t proa_model_tensor_count(const proa_model* model);
PROA_API proa_tensor_info proa_model_tensor(const proa_model* model, size_t index);

/* One of the file's key-value pairs or embedded files, valid as long as its model. */
typedef struct proa_metadata {
  const char* key;
  const char* value;
  size_t value_bytes;
  int32_t is_text;
} proa_metadata;

/* NULL past the last. */
PROA_API const proa_metadata* proa_model_metadata(const proa_model* model, size_t index);

/* The keys of the file's signatures, which the option "signature" chooses from. NULL past the last. */
PROA_API const char* proa_model_signature(const proa_model* model, size_t index);
/* Whether a context carries anything from one run to the next. */
PROA_API int proa_model_has_state(const proa_model* model);

/* The other files that were read, relative to the model's folder or to the package. NULL past the last. */
PROA_API const char* proa_model_side_file(const proa_model* model, size_t index);
/* What the user should know of the load, such as timings that were left unused. NULL past the last. */
PROA_API const char* proa_model_notice(const proa_model* model, size_t index);

/* Runs once, from fresh state. Inputs and outputs are in the model's order.
 *
 * An output whose `data` is NULL is allocated by Proa, and the caller frees it with proa_free. Otherwise the result is
 * written to `data`, which must have room (`bytes`). On success each output's dtype, rank and shape are set, and the
 * `bytes` of those that Proa allocated. On failure nothing is left to free. */
PROA_API proa_error* proa_model_run(const proa_model* model, const proa_tensor* inputs, size_t input_count,
                                    proa_tensor* outputs, size_t output_count);

/* Gives back cached plans and idle working memory. */
PROA_API void proa_model_trim(const proa_model* model);

/* What became of one node of the file. */
typedef struct proa_node_info {
  const char* node;
  const char* op;
  const char* backend; /* "" where nothing is left to run */
  const char* kernel;
  const char* reason;
  int64_t macs; /* multiply-accumulates */
  /* A step's time counts for its main node. The prediction is from the timings file, or else an estimate. */
  double predicted_ms;
  double measured_ms;
} proa_node_info;

typedef struct proa_inspection {
  const proa_node_info* nodes;
  size_t node_count;
  size_t weight_bytes;
  size_t arena_bytes; /* working memory of one context, as far as the input shapes decide it */
  const char* executor;
  /* Of a whole run, with transfers. Only proa_model_time_plan sets these. */
  double predicted_ms;
  double measured_ms;
} proa_inspection;

/* Describes the model for the given input shapes, without running it: the inputs' `data` is not read. */
PROA_API proa_error* proa_model_inspect(const proa_model* model, const proa_tensor* inputs, size_t input_count,
                                        proa_inspection** inspection);
/* The same, but it also runs the model for about `seconds`, each time from fresh state, and gives the measured times.
 */
PROA_API proa_error* proa_model_time_plan(const proa_model* model, const proa_tensor* inputs, size_t input_count,
                                          double seconds, proa_inspection** inspection);
PROA_API void proa_inspection_free(proa_inspection* inspection);

/* Contexts: one request's working memory and a streaming model's state; one run at a time */

typedef struct proa_context proa_context;

PROA_API proa_error* proa_context_create(const proa_model* model, proa_context** context);
/* As proa_model_run, but state carries over. A run that fails leaves the state as it was. */
PROA_API proa_error* proa_context_run(proa_context* context, const proa_tensor* inputs, size_t input_count,
                                      proa_tensor* outputs, size_t output_count);
PROA_API proa_error* proa_context_reset(proa_context* context);
PROA_API void proa_context_free(proa_context* context);

#ifdef __cplusplus
}
#endif

#endif
