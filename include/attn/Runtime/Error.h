//===- Error.h - The message behind a status --------------------*- C++ -*-===//

#ifndef ATTN_RUNTIME_ERROR_H
#define ATTN_RUNTIME_ERROR_H

#include "attn-c/Runtime.h"

#include <concepts>
#include <string>
#include <string_view>

namespace mlir::attn::runtime {

/// This thread's message for `attnGetLastError`.
std::string &getLastError();

namespace detail {
inline void append(std::string &text, std::string_view part) { text += part; }
void append(std::string &text, std::integral auto part) {
  text += std::to_string(part);
}
} // namespace detail

/// Records a message, made of strings and integers, and returns `status`.
[[gnu::cold]] AttnStatus fail(AttnStatus status, const auto &...parts) {
  std::string text;
  (detail::append(text, parts), ...);
  getLastError() = std::move(text);
  return status;
}

} // namespace mlir::attn::runtime

#endif // ATTN_RUNTIME_ERROR_H
