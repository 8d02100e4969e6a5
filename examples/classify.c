/* classify MODEL IMAGE: prints the likeliest class, for a model that takes float32 [1, channels, height, width] from 0
 * to 1. */
#include <proa/proa.h>
#include <stb_image.h>
#include <stb_image_resize.h>
#include <stdio.h>
#include <stdlib.h>

static void check(proa_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", proa_error_message(error));
  exit(1);
}

/* Returns 0 where the image cannot be read. */
static int read_image(const char* path, const proa_tensor* input) {
  const int channels = (int)input->shape[1], height = (int)input->shape[2], width = (int)input->shape[3];
  int file_width = 0, file_height = 0;
  unsigned char* file = stbi_load(path, &file_width, &file_height, NULL, channels);
  unsigned char* pixels = malloc((size_t)channels * height * width);
  const int is_read =
      file && pixels && stbir_resize_uint8(file, file_width, file_height, 0, pixels, width, height, 0, channels);
  for (int i = 0; is_read && i < channels * height * width; ++i) {
    ((float*)input->data)[i % channels * height * width + i / channels] = (float)pixels[i] / 255;
  }
  free(pixels);
  stbi_image_free(file);
  return is_read;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  proa_model* model = NULL;
  check(proa_model_load(argv[1], NULL, &model));

  const int64_t* shape = proa_model_input(model, 0)->shape;
  const size_t bytes = shape[1] * shape[2] * shape[3] * sizeof(float);
  const proa_tensor input = {malloc(bytes), bytes, PROA_FLOAT32, 4, {1, shape[1], shape[2], shape[3]}};
  const int is_read = input.data != NULL && read_image(argv[2], &input);
  proa_tensor output = {0};
  if (is_read) {
    check(proa_model_run(model, &input, 1, &output, 1));
    const float* scores = output.data;
    size_t best = 0;
    for (size_t i = 0; i < output.bytes / sizeof(float); ++i) best = scores[i] > scores[best] ? i : best;
    printf("class %zu, score %.2f\n", best, scores[best]);
  } else {
    fprintf(stderr, "cannot read %s\n", argv[2]);
  }

  proa_free(output.data);
  free(input.data);
  proa_model_free(model);
  return !is_read;
}
