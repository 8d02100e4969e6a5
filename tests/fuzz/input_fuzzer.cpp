// The command line's input files: .npy, .npz, ONNX's .pb, and what it reads of an image itself.

#include "files/image.h"
#include "files/numpy.h"
#include "fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace proa::cli;
  const std::string_view content(reinterpret_cast<const char*>(data), size);
  return expect_result_or_refusal([&] {
    if (is_npy(content)) {
      encode_npy(decode_npy(content).view());
    } else if (is_npz(content)) {
      decode_npz(content);
    } else if (is_image(content)) {
      resized(decode_image(content, 3), 5, 4);
    } else {
      proa_tensor tensor = {};
      proa::check(proa_tensor_from_onnx(data, size, &tensor));
      proa_free(tensor.data);
    }
  });
}
