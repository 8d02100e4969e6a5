#pragma once

#include <variant>

#include "import/tflite/file.h"
#include "ir/build.h"

namespace proa::tflite {

class Scope;

// One operator of the file, as its lowering sees it.
class Operation {
 public:
  Operation(Scope& owner, const FileOperator& record, Values inputs);

  Builder& b;
  Scope& scope;

  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return record_.outputs.size(); }
  size_t intermediate_count() const { return record_.intermediates.size(); }
  bool has(size_t index) const { return index < inputs_.size() && inputs_[index] != nullptr; }

  // These throw where the operand is absent.
  const FileTensor& input_tensor(size_t index) const;
  const FileTensor& output_tensor(size_t index = 0) const;
  const FileTensor& intermediate_tensor(size_t index) const;
  DType output_dtype(size_t index = 0) const;
  // As the file has it, so 4-bit weights stay packed.
  Value* stored(size_t index) const;
  // The same, with at least a byte for each element.
  Value* input(size_t index) const;
  Value* input_of_rank(size_t index, int rank) const;
  Values inputs() const;
  // The numbers that an input stands for: float32 if it is quantized.
  Value* real(size_t index) const;
  // An input's elements as sizes, which may depend on data.
  SymShape sizes(size_t index) const { return b.read_sizes(input(index)); }
  SymShape sizes(size_t index, int count) const;
  Dim size(size_t index) const { return sizes(index, 1)[0]; }
  // An input's elements, or its only one, which must be known when the model is loaded.
  std::vector<int64_t> ints(size_t index) const;
  int64_t integer(size_t index) const;
  // Gives a new value to an input that is a variable tensor.
  void update(size_t index, Value* value) const;

  size_t code() const { return record_.code; }
  const FlatTable& options() const { return record_.options; }
  Bytes custom_options() const { return record_.custom_options; }
  template <class T>
  T option(int field, T absent = {}) const {
    return options().get<T>(field, absent);
  }

 private:
  const FileOperator& record_;
  Values inputs_;
};

// How one type of operator becomes nodes. A float result is quantized for it where the file's output is.
struct Lowering {
  // Complex tensors have a trailing axis of 2.
  enum class Complex : uint8_t {
    refused,
    by_parts,  // the function is called for the real parts, then for the imaginary ones
    handled,
  };
  using Single = Value* (*)(const Operation&);
  using Multiple = Values (*)(const Operation&);

  std::string_view name;
  std::variant<Single, Multiple> lower;
  Complex complex = Complex::refused;
};
using Lowerings = std::span<const Lowering>;

inline constexpr auto kByParts = Lowering::Complex::by_parts;
inline constexpr auto kHandlesComplex = Lowering::Complex::handled;

}  // namespace proa::tflite
