/* custom_operator MODEL: runs demo/digits.onnx with an operator of its own in the place of Softmax. */
#include <proa/extend.h>
#include <stdio.h>

/* Gives 1 for the largest score, and 0 for the rest. */
static proa_error* hardmax(void* user, const proa_node* node) {
  (void)user;
  if (node->inputs[0].dtype != PROA_FLOAT32) return proa_error_create(PROA_UNSUPPORTED, "expected float32");
  const float* x = node->inputs[0].data;
  float* y = node->outputs[0].data;
  size_t best = 0;
  for (size_t i = 0; i < node->inputs[0].bytes / sizeof(float); ++i) {
    y[i] = 0;
    if (x[i] > x[best]) best = i;
  }
  y[best] = 1;
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  float pixels[64] = {0}, scores[10];
  const proa_tensor input = {pixels, sizeof pixels, PROA_FLOAT32, 4, {1, 1, 8, 8}};
  proa_tensor output = {.data = scores, .bytes = sizeof scores};
  const proa_operator op = {.name = "Softmax", .run = hardmax};

  proa_options* options = NULL;
  proa_model* model = NULL;
  proa_error* error = proa_options_create(&options);
  if (!error) error = proa_options_add_operator(options, &op);
  if (!error) error = proa_model_load(argv[1], options, &model);
  if (!error) error = proa_model_run(model, &input, 1, &output, 1);
  for (int i = 0; i < 10 && !error; ++i) printf("%g", scores[i]);
  puts(error ? proa_error_message(error) : "");

  const int status = error != NULL;
  proa_error_free(error);
  proa_model_free(model);
  proa_options_free(options);
  return status;
}
