#include "files/numpy.h"

#include <zip.h>

#include <array>
#include <bit>
#include <cstring>

#include "text.h"

namespace proa::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";

// Indexed by proa_dtype. ml_dtypes saves its bfloat16 as two opaque bytes.
constexpr std::array<std::string_view, PROA_BOOL + 1> type_codes = {"",   "f4", "f2", "V2", "f8", "i1", "u1",
                                                                    "i2", "u2", "i4", "u4", "i8", "u8", "b1"};

// The header is a Python dict. Returns the text of a key's value, from `open` to `close`.
std::string_view header_value(std::string_view header, std::string_view key, const char* open, const char* close) {
  const size_t start = header.find_first_of(open, header.find(':', header.find(key)));
  const size_t end = start < header.size() ? header.find_first_of(close, start + 1) : start;
  if (end >= header.size()) refuse("the .npy header has no {}", key);
  return header.substr(start, end - start);
}

// Splits off the header, leaving the data in `content`.
std::string_view take_header(std::string_view& content) {
  const size_t length_at = magic.size() + 2;
  const size_t length_bytes = content.size() > length_at && content[magic.size()] == 1 ? 2 : 4;
  const size_t start = length_at + length_bytes;
  uint32_t length = 0;
  if (content.size() >= start) std::memcpy(&length, &content[length_at], length_bytes);
  if (content.size() < start + length) refuse("the .npy header is cut short");
  const std::string_view header = content.substr(start, length);
  content.remove_prefix(start + length);
  return header;
}

void copy_from_fortran_order(std::string_view from, size_t item_bytes, Array& to) {
  for (size_t source = 0; source < from.size() / item_bytes; ++source) {
    size_t rest = source, target = 0;
    for (const int64_t size : to.shape) {
      target = target * size + rest % size;
      rest /= size;
    }
    std::memcpy(&to.data[target * item_bytes], &from[source * item_bytes], item_bytes);
  }
}

// `room` is what the entries may still unzip to.
std::string read_entry(zip_t* archive, zip_uint64_t index, size_t& room) {
  const Handle<zip_file_t, zip_fclose> entry(zip_fopen_index(archive, index, 0));
  if (!entry) refuse("the .npz archive is damaged: {}", zip_strerror(archive));
  std::string content;
  std::array<char, 1 << 16> block;
  while (const zip_int64_t count = zip_fread(entry.get(), block.data(), block.size())) {
    if (count < 0) refuse("the .npz archive is damaged: {}", zip_file_strerror(entry.get()));
    if (size_t(count) > room) refuse("the .npz archive grows by more than 4 GiB; save it without compression");
    room -= count;
    content.append(block.data(), count);
  }
  return content;
}

}  // namespace

bool is_npy(std::string_view content) { return content.starts_with(magic); }
bool is_npz(std::string_view content) { return content.starts_with("PK\3\4"); }

Array decode_npy(std::string_view content) {
  if (!is_npy(content)) refuse("the content is not in .npy format");
  const std::string_view header = take_header(content);
  const std::string_view type = header_value(header, "descr", "'\"[", "'\"]").substr(1);
  const auto* code = std::find(type_codes.begin() + 1, type_codes.end(), type.substr(!type.empty()));
  if (code == type_codes.end()) refuse("the array has the NumPy type {}; expected plain numbers", quote(type));
  Array array{proa_dtype(code - type_codes.begin()), parse_shape(header_value(header, "shape", "(", ")")), {}};
  const size_t bytes = byte_size(array.dtype, array.shape), item_bytes = proa_dtype_bits(array.dtype) / 8;
  if (content.size() < bytes) {
    refuse("the array has {} bytes of data; its shape {} needs {}", content.size(), shape_text(array.shape), bytes);
  }
  content = content.substr(0, bytes);
  array.data.assign(content.begin(), content.end());
  if (header_value(header, "fortran_order", "TF", "e") == "Tru") copy_from_fortran_order(content, item_bytes, array);
  if (type[0] == '>') {
    for (auto at = array.data.begin(); at != array.data.end(); at += item_bytes) std::reverse(at, at + item_bytes);
  }
  return array;
}

NamedArrays decode_npz(std::string_view content) {
  zip_source_t* source = zip_source_buffer_create(content.data(), content.size(), 0, nullptr);
  const Handle<zip_t, zip_discard> archive(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (!archive) {
    zip_source_free(source);
    refuse("the .npz archive is damaged or cut short");
  }
  NamedArrays arrays;
  size_t room = content.size() + (size_t{4} << 30);
  for (zip_uint64_t index = 0; const char* entry = zip_get_name(archive.get(), index, 0); ++index) {
    const std::string_view name = entry;
    if (!name.ends_with(".npy")) refuse("the archive holds {}; expected only .npy files", quote(name));
    arrays.emplace_back(name.substr(0, name.size() - 4), decode_npy(read_entry(archive.get(), index, room)));
  }
  return arrays;
}

std::string encode_npy(const proa_tensor& tensor) {
  if (tensor.dtype == PROA_BFLOAT16 || proa_dtype_bits(tensor.dtype) == 4) {
    const proa_dtype wider = is_float(tensor.dtype) ? PROA_FLOAT32 : tensor.dtype == PROA_INT4 ? PROA_INT8 : PROA_UINT8;
    Array wide = Array::zeros(wider, {tensor.shape, tensor.shape + tensor.rank});
    for (size_t i = 0, count = element_count(tensor); i < count; ++i) wide.set(i, element(tensor, i));
    return encode_npy(wide.view());
  }
  std::string sizes;
  for (const int64_t size : shape_of(tensor)) sizes += fmt::format("{},", size);
  std::string header =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}", type_codes.at(tensor.dtype), sizes);
  constexpr size_t prefix_bytes = magic.size() + 4, alignment = 64;
  header.append(alignment - 1 - (prefix_bytes + header.size()) % alignment, ' ').push_back('\n');
  std::string content(magic);
  content.append({1, 0, char(header.size() % 256), char(header.size() / 256)}).append(header);
  return content.append(static_cast<const char*>(tensor.data), byte_size(tensor.dtype, shape_of(tensor)));
}

}  // namespace proa::cli
