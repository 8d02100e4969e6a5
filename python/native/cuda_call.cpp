#include "cuda_call.h"

#include <nanobind/ndarray.h>
#include <proa/cuda.h>

namespace proa::python {
namespace {

using namespace nb::literals;

bool is_on_cuda(nb::handle value) {
  if (is_numpy_array(value) || !nb::hasattr(value, "__dlpack_device__")) return false;
  return nb::cast<int>(nb::int_(value.attr("__dlpack_device__")()[0])) == nb::device::cuda::value;
}

nb::dlpack::dtype dlpack_type(proa_dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  const std::string_view name = proa_dtype_name(dtype);
  const Code code = dtype == PROA_BFLOAT16  ? Code::Bfloat
                    : dtype == PROA_BOOL    ? Code::Bool
                    : name.starts_with('f') ? Code::Float
                    : name.starts_with('u') ? Code::UInt
                                            : Code::Int;
  return {uint8_t(code), uint8_t(proa_dtype_bits(dtype)), 1};
}

// In DLPack, 1 stands for CUDA's default stream, as it does in CUDA itself.
intptr_t stream_handle(nb::handle stream) {
  if (stream.is_none()) return 1;
  const nb::object handle = nb::getattr(stream, "cuda_stream", nb::getattr(stream, "ptr", stream));
  if (!nb::isinstance<nb::int_>(handle))
    throw Error(PROA_INVALID_ARGUMENT, "expected stream to be a CUDA stream or its handle");
  return std::max<intptr_t>(nb::cast<intptr_t>(handle), 1);
}

class DeviceTensors {
 public:
  explicit DeviceTensors(nb::handle stream)
      : terms{-1, reinterpret_cast<void*>(stream_handle(stream)), nullptr} {}  // NOLINT(performance-no-int-to-ptr)

  // Its producer makes the stream wait until it is ready.
  proa_tensor borrow(nb::handle value, const proa_port& port) {
    const auto refuse = [&](const std::string& problem) {
      throw Error(PROA_INVALID_ARGUMENT, std::string("the tensor for \"") + port.name + "\": " + problem);
    };
    if (!is_on_cuda(value)) refuse("expected it on the device, where the inputs are");
    const auto array =
        nb::cast<nb::ndarray<nb::ro>>(value.attr("__dlpack__")("stream"_a = reinterpret_cast<intptr_t>(terms.stream)));
    if (array.dtype() != dlpack_type(port.dtype)) refuse(std::string("expected ") + proa_dtype_name(port.dtype));
    if (terms.device >= 0 && array.device_id() != terms.device) refuse("expected it on the same device as the others");
    int64_t stride = 1;
    for (size_t axis = array.ndim(); axis-- > 0 && array.size() > 0; stride *= int64_t(array.shape(axis))) {
      if (array.shape(axis) > 1 && array.stride(axis) != stride) refuse("expected it to be contiguous");
    }
    terms.device = array.device_id();
    held_.push_back(array);
    return view(array.data(), array.nbytes(), port.dtype, {array.shape_ptr(), array.ndim()});
  }

  proa_cuda_terms terms;

 private:
  std::vector<nb::ndarray<nb::ro>> held_;
};

struct DeviceMemory {
  DeviceMemory(Model owner, int device, void* data) : owner(std::move(owner)), device(device), data(data) {}
  DeviceMemory(const DeviceMemory&) = delete;
  ~DeviceMemory() { proa_free_on_cuda(owner.get(), device, data); }
  Model owner;
  int device;
  void* data;
};

// As a tensor of the library that `like` comes from.
nb::object export_tensor(const proa_tensor& tensor, int device, nb::handle owner, nb::handle like) {
  const std::vector<size_t> shape(tensor.shape, tensor.shape + tensor.rank);
  nb::object array = nb::cast(nb::ndarray<nb::array_api>(tensor.data, shape.size(), shape.data(), owner, nullptr,
                                                         dlpack_type(tensor.dtype), nb::device::cuda::value, device));
  const nb::object library = nb::module_::import_(like.type().attr("__module__").attr("partition")(".")[0]);
  return nb::hasattr(library, "from_dlpack") ? library.attr("from_dlpack")(array) : array;
}

}  // namespace

bool has_cuda_tensor(nb::handle feed) {
  if (!PyDict_Check(feed.ptr())) return nb::hasattr(feed, "keys") && has_cuda_tensor(as_dict(feed, "the feed"));
  PyObject* value = nullptr;
  for (Py_ssize_t at = 0; PyDict_Next(feed.ptr(), &at, nullptr, &value);) {
    if (is_on_cuda(value)) return true;
  }
  return false;
}

nb::dict run_on_cuda(const NamedModel& model, proa_context* context, nb::handle feed, nb::handle out,
                     nb::handle stream) {
  DeviceTensors device(stream);
  std::vector<proa_tensor> inputs(model.inputs.size()), outputs(model.outputs.size());
  std::vector<nb::object> on_host, owners(outputs.size());
  std::vector<uint8_t> is_on_device(inputs.size());
  nb::object like;
  for (const auto [name, value] : as_dict(feed, "the feed")) {
    const size_t index = model.model.input_index(nb::str(name).c_str());
    is_on_device[index] = is_on_cuda(value);
    if (is_on_device[index]) {
      inputs[index] = device.borrow(like = nb::borrow(value), model.inputs[index].info);
    } else if (!value.is_none()) {
      Borrowed input = borrow_input(value, model.inputs[index].info);
      inputs[index] = input.tensor;
      on_host.push_back(std::move(input.owner));
    }
  }
  for (const auto [name, value] : out.is_none() ? nb::dict() : as_dict(out, "out")) {
    const size_t index = model.model.output_index(nb::str(name).c_str());
    outputs[index] = device.borrow(owners[index] = nb::borrow(value), model.outputs[index].info);
  }

  const std::vector<proa_tensor> given = outputs;
  device.terms.is_on_device = is_on_device.data();
  check(without_gil([&] {
    return context != nullptr ? proa_context_run_on_cuda(context, inputs.data(), inputs.size(), outputs.data(),
                                                         outputs.size(), &device.terms)
                              : proa_model_run_on_cuda(model.model.get(), inputs.data(), inputs.size(), outputs.data(),
                                                       outputs.size(), &device.terms);
  }));

  for (size_t index = 0; index < outputs.size(); ++index) {
    if (given[index].data != nullptr) continue;
    owners[index] = nb::capsule(new DeviceMemory(model.model, device.terms.device, outputs[index].data),
                                [](void* memory) noexcept { delete static_cast<DeviceMemory*>(memory); });
  }
  nb::dict results;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const bool fills_buffer =
        given[index].data != nullptr && std::ranges::equal(shape_of(given[index]), shape_of(outputs[index]));
    results[model.outputs[index].name] =
        fills_buffer ? owners[index] : export_tensor(outputs[index], device.terms.device, owners[index], like);
  }
  return results;
}

}  // namespace proa::python
