// Errors, types and options.

#include <cstdlib>

#include "api/backends.h"
#include "api/c_handles.h"

using namespace proa;

static_assert(PROA_MAX_RANK == kMaxRank && PROA_UINT4 == static_cast<int>(DType::u4) &&
              PROA_QUEUE_FULL == static_cast<int>(Status::queue_full));

proa_error* proa::current_error() noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      return new proa_error{static_cast<proa_status>(error.status()), error.what()};
    } catch (const std::bad_alloc&) {
      return out_of_memory_error();
    } catch (const std::length_error&) {
      return out_of_memory_error();
    } catch (const std::exception& error) {
      return new proa_error{PROA_INTERNAL_ERROR, error.what()};
    } catch (...) {
      return new proa_error{PROA_INTERNAL_ERROR, "an unknown exception"};
    }
  } catch (...) {
    return out_of_memory_error();
  }
}

const char* proa_version(void) { return PROA_VERSION; }

proa_status proa_error_status(const proa_error* error) { return error->status; }

const char* proa_error_message(const proa_error* error) { return error->message.c_str(); }

void proa_error_free(proa_error* error) {
  if (error != out_of_memory_error()) delete error;
}

const char* proa_dtype_name(proa_dtype dtype) { return dtype_name(static_cast<DType>(dtype)); }

size_t proa_dtype_bits(proa_dtype dtype) { return bit_width(static_cast<DType>(dtype)); }

void proa_free(void* data) { std::free(data); }

proa_error* proa_tensor_from_onnx(const void* data, size_t bytes, proa_tensor* tensor) {
  return guarded([&] {
    const Tensor decoded =
        import_onnx_tensor({static_cast<const std::byte*>(bytes > 0 ? required(data, "data") : data), bytes});
    required(tensor, "tensor");
    *tensor = {allocate_aligned(decoded.byte_size()),
               decoded.byte_size(),
               static_cast<proa_dtype>(decoded.dtype()),
               decoded.rank(),
               {}};
    std::ranges::copy(decoded.shape(), tensor->shape);
    std::copy_n(decoded.bytes(), tensor->bytes, static_cast<std::byte*>(tensor->data));
  });
}

proa_error* proa_list_backends(void (*visit)(void*, const char*, int, const char*), void* user) {
  return guarded([&] {
    for (const auto& [name, available, text] : list_backends())
      required(visit, "visit")(user, name.c_str(), available ? 1 : 0, text.c_str());
  });
}

const proa_option_info* proa_option_at(size_t index) {
  static const auto kInfos = [] {
    constexpr size_t kRoom = 32;
    std::array<proa_option_info, kRoom> infos = {};
    std::ranges::transform(option_definitions(), infos.begin(), [](const OptionDefinition& option) {
      return proa_option_info{option.name, option.help, static_cast<proa_option_kind>(option.kind)};
    });
    return infos;
  }();
  return index < option_definitions().size() ? &kInfos[index] : nullptr;
}

proa_error* proa_options_create(proa_options** options) {
  return guarded([&] { *required(options, "options") = std::make_unique<proa_options>().release(); });
}

proa_error* proa_options_set(proa_options* options, const char* name, const char* value) {
  return guarded([&] { required(options, "options")->settings.set(required(name, "name"), required(value, "value")); });
}

proa_error* proa_options_set_entry(proa_options* options, const char* name, const char* key, const char* value) {
  return guarded([&] {
    required(options, "options")
        ->settings.set_entry(required(name, "name"), required(key, "key"), required(value, "value"));
  });
}

void proa_options_free(proa_options* options) { delete options; }
