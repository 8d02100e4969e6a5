// classify MODEL IMAGE: prints the likeliest class, for a model that takes float32 [1, channels, height, width] from 0
// to 1.
#include <stb_image.h>
#include <stb_image_resize.h>

#include <cstdio>
#include <proa/proa.hpp>

namespace {

std::vector<float> read_image(const char* path, int channels, int height, int width) {
  int file_width = 0, file_height = 0;
  const proa::Handle<unsigned char, stbi_image_free> file(
      stbi_load(path, &file_width, &file_height, nullptr, channels));
  if (!file) throw std::runtime_error(std::string("cannot read ") + path);
  std::vector<unsigned char> pixels(size_t(channels) * height * width);
  stbir_resize_uint8(file.get(), file_width, file_height, 0, pixels.data(), width, height, 0, channels);
  std::vector<float> planes(pixels.size());
  for (size_t i = 0; i < pixels.size(); ++i)
    planes[i % channels * height * width + i / channels] = float(pixels[i]) / 255;
  return planes;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const proa::Model model(argv[1]);
  const proa_port input = model.inputs().at(0);
  const int64_t channels = input.shape[1], height = input.shape[2], width = input.shape[3];
  const std::vector<float> image = read_image(argv[2], int(channels), int(height), int(width));

  const std::vector<proa::Tensor> outputs = model.run({{input.name, proa::view(image, {1, channels, height, width})}});
  const std::span scores = outputs[0].values<float>();
  const auto best = std::ranges::max_element(scores);
  std::printf("class %td, score %.2f\n", best - scores.begin(), *best);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
