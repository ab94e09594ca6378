// c10::Error, and the macros that throw it.
#pragma once

#include <stdint.h>

#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

// As in PyTorch, each namespace also has the names of the one below it.
namespace c10 {}
namespace at {
using namespace c10;
}
namespace torch {
using namespace at;
}

namespace c10 {

template <typename Item>
std::ostream& operator<<(std::ostream& out, const std::vector<Item>& items) {
  for (size_t index = 0; index < items.size(); ++index) out << (index ? " " : "") << items[index];
  return out;
}

template <typename... Parts>
std::string str(const Parts&... parts) {
  std::ostringstream text;
  ((text << parts), ...);
  return text.str();
}

class Error : public std::exception {
 public:
  // `python_type` names the exception that Python raises for it.
  Error(const char* python_type, std::string message);
  const char* what() const noexcept override;
  const char* what_without_backtrace() const noexcept { return what(); }
  const std::string& msg() const { return message_; }

  const char* python_type;
  std::vector<int64_t> frames;  // Where it was thrown.

 private:
  std::string message_;
};

[[noreturn]] void fail(const char* python_type, const std::string& message);
[[noreturn]] void fail_check(const char* python_type, const char* test, const std::string& message);
void warn(const std::string& message);

}  // namespace c10

#define GPULAB_TORCH_CHECK(type, test, ...)                  \
  if (!(test)) {                                             \
    ::c10::fail_check(type, #test, ::c10::str(__VA_ARGS__)); \
  }

#define TORCH_CHECK(...) GPULAB_TORCH_CHECK("RuntimeError", __VA_ARGS__)
#define TORCH_CHECK_VALUE(...) GPULAB_TORCH_CHECK("ValueError", __VA_ARGS__)
#define TORCH_CHECK_TYPE(...) GPULAB_TORCH_CHECK("TypeError", __VA_ARGS__)
#define TORCH_CHECK_INDEX(...) GPULAB_TORCH_CHECK("IndexError", __VA_ARGS__)
#define TORCH_CHECK_NOT_IMPLEMENTED(...) GPULAB_TORCH_CHECK("NotImplementedError", __VA_ARGS__)
#define STD_TORCH_CHECK TORCH_CHECK
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define TORCH_INTERNAL_ASSERT_DEBUG_ONLY TORCH_CHECK
#define AT_ASSERT TORCH_CHECK
#define AT_ASSERTM TORCH_CHECK
#define AT_ERROR(...) ::c10::fail("RuntimeError", ::c10::str(__VA_ARGS__))
#define TORCH_WARN(...) ::c10::warn(::c10::str(__VA_ARGS__));
#define TORCH_WARN_ONCE TORCH_WARN  // Python shows a warning once by itself.

#define GPULAB_TORCH_COMPARE(a, op, b) \
  TORCH_CHECK((a)op(b), "Check failed: " #a " " #op " " #b " (", (a), " vs. ", (b), ")")
#define TORCH_CHECK_EQ(a, b) GPULAB_TORCH_COMPARE(a, ==, b)
#define TORCH_CHECK_NE(a, b) GPULAB_TORCH_COMPARE(a, !=, b)
#define TORCH_CHECK_LT(a, b) GPULAB_TORCH_COMPARE(a, <, b)
#define TORCH_CHECK_LE(a, b) GPULAB_TORCH_COMPARE(a, <=, b)
#define TORCH_CHECK_GT(a, b) GPULAB_TORCH_COMPARE(a, >, b)
#define TORCH_CHECK_GE(a, b) GPULAB_TORCH_COMPARE(a, >=, b)
