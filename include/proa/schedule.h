/* Who runs what: tuning, timings from real traffic, and schedulers of one's own. */
#ifndef PROA_SCHEDULE_H
#define PROA_SCHEDULE_H

#include <proa/profile.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Tuning */

typedef struct proa_tune_request {
  const char* path; /* the model; or NULL, and its content in `data` */
  const void* data;
  size_t bytes;
  const proa_options* options; /* "timings" names the file that the result is merged into */
  const proa_tensor* inputs;   /* typical ones, in the model's order */
  size_t input_count;
  double budget_seconds; /* 0: thirty */
  /* May be NULL. `done` goes from 0 to 1. Returning anything but 0 stops the tuning with PROA_CANCELLED; the steps
   * that were timed until then are kept. */
  int (*progress)(void* user, double done, const char* doing);
  void* user;
} proa_tune_request;

typedef struct proa_tuned_plan {
  const char* name;
  const char* executor;
  double measured_ms;
} proa_tuned_plan;

typedef struct proa_tuning {
  const proa_tuned_plan* plans; /* those that were timed whole; the default first */
  size_t plan_count;
  size_t fastest;
  double predicted_ms; /* for the fastest, from its steps' times */
  size_t steps_timed;
  int32_t is_complete; /* whether the budget sufficed for every offer */
} proa_tuning;

PROA_API proa_error* proa_tune(const proa_tune_request* request, proa_tuning** tuning);
PROA_API void proa_tuning_free(proa_tuning* tuning);

/* Replaces the context's observer with one that keeps its steps' times. */
PROA_API proa_error* proa_context_record_timings(proa_context* context);
/* Merges those into a timings file. Recording goes on. */
PROA_API proa_error* proa_context_save_timings(proa_context* context, const char* path);

/* Schedulers */

/* A way to run some nodes as one step. */
typedef struct proa_offer {
  const proa_source_node* nodes; /* the main one first */
  size_t node_count;
  const char* backend;
  const char* kernel;
  int32_t threads;
  int32_t is_usual;    /* what its back end expects to be best */
  double predicted_ms; /* without transfers */
  int32_t is_measured; /* whether that comes from the timings file */
} proa_offer;

/* While a model loads, `choose` is asked about one node after another, in running order, and returns the index of the
 * offer to take. Pins are already respected. An index out of range fails the load. */
PROA_API proa_error* proa_options_set_scheduler(proa_options* options,
                                                size_t (*choose)(void* user, const proa_offer* offers, size_t count),
                                                void* user);

#ifdef __cplusplus
}
#endif

#endif
