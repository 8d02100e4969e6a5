#pragma once

#include "backend/backend.h"

namespace proa {

// Loads a library that exports a proa_backend, for good.
std::unique_ptr<Backend> make_outside_backend(const std::string& path);

}  // namespace proa
