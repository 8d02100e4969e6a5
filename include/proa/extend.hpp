// Operators of one's own, for C++. <proa/extend.h> describes them.
#pragma once

#include <proa/extend.h>

#include <functional>
#include <proa/proa.hpp>

namespace proa {
inline namespace v1 {

// What these throw fails the load or the run. `infer` may be empty.
struct Operator {
  std::function<void(const proa_node&)> run;
  std::function<void(proa_node&)> infer = {};
};

// Turns an exception into the error that a C callback returns.
inline proa_error* catching(const auto& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const Error& error) {
    return proa_error_create(error.status(), error.what());
  } catch (const std::exception& error) {
    return proa_error_create(PROA_INVALID_ARGUMENT, error.what());
  } catch (...) {
    return proa_error_create(PROA_INVALID_ARGUMENT, "an unknown exception");
  }
}

inline void add_operator(Options& options, const std::string& name, Operator definition) {
  proa_operator calls = {
      name.c_str(), nullptr, nullptr,
      [](void* self, const proa_node* node) { return catching([&] { static_cast<Operator*>(self)->run(*node); }); },
      [](void* self) { delete static_cast<Operator*>(self); }};
  if (definition.infer) {
    calls.infer = [](void* self, proa_node* node) {
      return catching([&] { static_cast<Operator*>(self)->infer(*node); });
    };
  }
  calls.user = new Operator(std::move(definition));
  check(proa_options_add_operator(options.get(), &calls));
}

}  // namespace v1
}  // namespace proa
