#include "files/image.h"

#include <stb_image.h>

#include <climits>
#include <cmath>

#include "text.h"

namespace proa::cli {
namespace {

using namespace std::string_view_literals;

bool is_jpeg(std::string_view content) { return content.starts_with("\xFF\xD8\xFF"); }

// A number of up to four bytes; those past the end count as absent.
size_t number_at(std::string_view bytes, size_t at, size_t size, bool big_endian) {
  std::string digits(bytes.substr(std::min(at, bytes.size()), size));
  if (!big_endian) std::ranges::reverse(digits);
  size_t value = 0;
  for (const char digit : digits) value = value << 8 | static_cast<unsigned char>(digit);
  return value;
}

// Cameras store a photo as the sensor lay, and say in Exif how to turn it: 1 is upright, 2 to 8 are flips and turns.
int exif_orientation(std::string_view jpeg) {
  constexpr size_t orientation_tag = 0x112, entry_bytes = 12;
  for (size_t at = 2; at + 10 < jpeg.size() && jpeg[at] == '\xFF'; at += 2 + number_at(jpeg, at + 2, 2, true)) {
    if (jpeg[at + 1] != '\xE1' || jpeg.substr(at + 4, 6) != "Exif\0\0"sv) continue;
    const std::string_view tiff = jpeg.substr(at + 10);
    const auto number = [&](size_t offset, size_t size) { return number_at(tiff, offset, size, tiff[0] == 'M'); };
    const size_t directory = number(4, 4);
    for (size_t i = 0; i < number(directory, 2); ++i) {
      const size_t entry = directory + 2 + i * entry_bytes;
      if (number(entry, 2) == orientation_tag) return int(number(entry + 8, 2));
    }
  }
  return 1;
}

// stb would fill in the missing rows with zeros.
void check_bitmap_is_whole(std::string_view bmp) {
  const auto field = [&](size_t at, size_t size) { return number_at(bmp, at, size, false); };
  const bool has_short_header = field(14, 4) == 12;
  const double width = double(field(18, has_short_header ? 2 : 4));
  const double height = has_short_header ? double(field(20, 2)) : std::abs(double(int32_t(field(22, 4))));
  const double bits = double(field(has_short_header ? 24 : 28, 2));
  const bool is_compressed = !has_short_header && (field(30, 4) == 1 || field(30, 4) == 2);
  if (!is_compressed && double(field(10, 4)) + std::ceil(width * bits / 32) * 4 * height > double(bmp.size())) {
    refuse("the bitmap is cut short");
  }
}

// stb would take memory for whatever length a chunk claims.
void check_png_is_whole(std::string_view png) {
  constexpr size_t signature_bytes = 8, frame_bytes = 12;
  for (size_t at = signature_bytes; at + 8 <= png.size() && png.substr(at + 4, 4) != "IEND";) {
    at += frame_bytes + number_at(png, at, 4, true);
    if (at > png.size()) refuse("the PNG file is cut short");
  }
}

Image upright(const stbi_uc* stored, int height, int width, int channels, int orientation) {
  const bool transpose = orientation >= 5 && orientation <= 8;
  const bool flip_x = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool flip_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image image{transpose ? width : height, transpose ? height : width, channels, {}};
  image.pixels.reserve(size_t(height) * width * channels);
  for (int row = 0; row < image.height; ++row) {
    for (int column = 0; column < image.width; ++column) {
      const size_t y = transpose ? column : row, x = transpose ? row : column;
      const stbi_uc* pixel = stored + ((flip_y ? height - 1 - y : y) * width + (flip_x ? width - 1 - x : x)) * channels;
      image.pixels.insert(image.pixels.end(), pixel, pixel + channels);
    }
  }
  return image;
}

// Resamples the middle axis of [outer, from, inner] with a triangle filter.
std::vector<float> resample(const std::vector<float>& values, size_t outer, int from, int to, size_t inner) {
  std::vector<float> result(outer * to * inner);
  const double step = double(from) / to, radius = std::max(step, 1.0);
  for (int target = 0; target < to; ++target) {
    const double centre = (target + 0.5) * step - 0.5;
    const int first = std::max(0, int(std::ceil(centre - radius))), last = std::min(from - 1, int(centre + radius));
    const auto weight = [&](int source) { return 1 - std::abs(source - centre) / radius; };
    double total = 0;
    for (int source = first; source <= last; ++source) total += weight(source);
    for (int source = first; source <= last; ++source) {
      const auto share = float(weight(source) / total);
      for (size_t o = 0; o < outer; ++o) {
        for (size_t i = 0; i < inner; ++i) {
          result[(o * to + target) * inner + i] += share * values[(o * from + source) * inner + i];
        }
      }
    }
  }
  return result;
}

}  // namespace

bool is_image(std::string_view content) {
  // Two letters alone could begin raw data too, so a bitmap's reserved zeros must follow.
  const bool is_bmp = content.starts_with("BM") && content.size() > 10 && number_at(content, 6, 4, false) == 0;
  return content.starts_with("\x89PNG") || is_jpeg(content) || is_bmp;
}

Image decode_image(std::string_view content, int channels) {
  if (content.size() > INT_MAX) refuse("the image is larger than 2 GB");
  if (content.starts_with("BM")) check_bitmap_is_whole(content);
  if (content.starts_with("\x89PNG")) check_png_is_whole(content);
  int height = 0, width = 0, stored_channels = 0;
  constexpr double most_pixels = 1 << 27;
  stbi_info_from_memory(reinterpret_cast<const stbi_uc*>(content.data()), int(content.size()), &width, &height,
                        &stored_channels);
  if (std::abs(double(width) * height) > most_pixels)
    refuse("expected at most 2^27 pixels, got {} by {}", width, height);
  const Handle<stbi_uc, stbi_image_free> pixels(stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(content.data()),
                                                                      int(content.size()), &width, &height,
                                                                      &stored_channels, channels));
  if (!pixels || height == 0 || width == 0) {
    refuse("cannot decode the image: {}", printable(stbi_failure_reason() ? stbi_failure_reason() : "it is damaged"));
  }
  return upright(pixels.get(), height, width, channels, is_jpeg(content) ? exif_orientation(content) : 1);
}

Image resized(const Image& image, int height, int width) {
  const auto rows = resample(image.pixels, 1, image.height, height, size_t(image.width) * image.channels);
  return {height, width, image.channels, resample(rows, height, image.width, width, image.channels)};
}

}  // namespace proa::cli
