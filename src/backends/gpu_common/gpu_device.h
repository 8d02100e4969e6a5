#pragma once

#include <map>
#include <string>

#include "backend/device.h"
#include "backend/rates.h"
#include "core/function_ref.h"
#include "core/tensor.h"

namespace proa::gpu {

// A float16 operand that a kernel reads in tiles of 64 columns, through a tensor map after its last parameter.
struct MappedMatrix {
  size_t data_parameter;
  size_t rows_parameter;
  int64_t columns;
  int64_t tile_rows;
};

// A generated kernel. A DeviceHandle for a function points to one.
struct Function {
  std::string name;
  int threads = 0;
  int shared_bytes = 0;  // beyond what the source declares
  std::optional<MappedMatrix> matrix = {};
  const std::string* source = nullptr;
  void* loaded = nullptr;
};

// What CUDA and OpenCL devices share: each source is compiled once, and each form of each weight is uploaded once.
class GpuDevice : public Device {
 public:
  // Defines the words that kernels are written in; dialect.h lists them.
  virtual std::string_view dialect() const = 0;
  // Everything but the source that compiled code depends on: the compiler, its options, the device and its driver.
  virtual std::string identity() const = 0;
  virtual Rates rates() const = 0;

  // It is ready after finish_loading.
  DeviceHandle function(std::string source, Function function);
  // `form` names what `pack` makes of `source`.
  DeviceHandle weights(const Tensor& source, const std::string& form, FunctionRef<Tensor()> pack);
  DeviceHandle with_halves(DeviceHandle function, uint64_t parameters) override;
  void finish_loading() override;

 protected:
  // Called from several threads at once.
  virtual std::string compile(const std::string& source) const = 0;
  // The device owns what these return.
  virtual void* load(const std::string& binary, const Function& function) = 0;
  virtual DeviceHandle upload(const Tensor& tensor) = 0;

 private:
  struct Uploaded {
    Tensor source;  // held so that no other tensor takes its address
    DeviceHandle handle;
  };
  std::map<std::string, Function> functions_;
  std::map<std::pair<const std::byte*, std::string>, Uploaded> uploaded_;
};

}  // namespace proa::gpu
