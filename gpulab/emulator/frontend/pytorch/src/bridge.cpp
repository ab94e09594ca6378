// Carries Values between an extension and Python (runtime/extensions/bridge.py). They go to Python
// as JSON. Python answers by pushing them onto a stack, the items of a list before the list.
#include <execinfo.h>
#include <math.h>
#include <stdio.h>

#include <iterator>
#include <map>

#include "gpulab_torch/tensor.h"

#define GPULAB_ENTRY extern "C" __attribute__((visibility("default")))

namespace c10 {
namespace {

struct State {
  bool (*python)(const char* json) = nullptr;  // Returns false, and pushes a message, if it raises.
  bool was_called_while_loading = false;
  std::vector<Value> stack;
  std::map<int64_t, std::weak_ptr<TensorImpl>> tensors;
  std::vector<int64_t> released_handles;
  std::vector<void (*)()> import_bodies;
  std::vector<std::unique_ptr<BoundFunction>> functions;
};

// Never destroyed, because the source's static tensors may be made before it and outlive it.
State& state() {
  static State* const instance = new State;
  return *instance;
}

Value pop() {
  const Value top = state().stack.back();
  state().stack.pop_back();
  return top;
}

std::vector<int64_t> call_stack() {
  void* frames[24];
  const int count = backtrace(frames, std::size(frames));
  std::vector<int64_t> addresses;
  for (int index = 0; index < count; ++index) addresses.push_back(intptr_t(frames[index]));
  return addresses;
}

std::string json_of_text(const std::string& text) {
  std::string json = "\"";
  for (const unsigned char letter : text) {
    char escaped[8];
    snprintf(escaped, sizeof(escaped),
             letter < ' ' || letter == '"' || letter == '\\' ? "\\u%04x" : "%c", letter);
    json += escaped;
  }
  return json + '"';
}

std::string json_of_real(double real) {
  if (isnan(real)) return "NaN";
  if (isinf(real)) return real > 0 ? "Infinity" : "-Infinity";
  std::ostringstream json;
  json.precision(17);
  json << std::scientific << real;
  return json.str();
}

std::string json_of(const Value& value) {
  using Kind = Value::Kind;
  if (value.kind == Kind::none) return "null";
  if (value.kind == Kind::boolean) return value.to_bool() ? "true" : "false";
  if (value.kind == Kind::integer) return std::to_string(value.to_integer());
  if (value.kind == Kind::real) return json_of_real(value.number.toDouble());
  if (value.kind == Kind::text) return json_of_text(value.text);
  if (value.kind == Kind::tensor) return json_of(Value::tagged("tensor", {value.tensor->handle}));
  std::string items;
  for (const Value& item : value.items) items += (items.empty() ? "" : ",") + json_of(item);
  if (value.kind == Kind::list) return "[" + items + "]";
  return "{" + json_of_text(value.text) + ":[" + items + "]}";
}

void release(TensorImpl* tensor) {
  state().tensors.erase(tensor->handle);
  state().released_handles.push_back(tensor->handle);
  delete tensor;
}

// A tensor that C++ has already is brought up to date, since an operator may have reshaped it.
void update(std::vector<int64_t>& numbers, const int64_t* given, int count) {
  if (IntArrayRef(numbers) != IntArrayRef(given, count)) numbers.assign(given, given + count);
}

}  // namespace

Error::Error(const char* python_type, std::string message)
    : python_type(python_type), frames(call_stack()), message_(message) {}

void warn(const std::string& message) { request("warn", {message}); }

Value request(const char* service, std::initializer_list<Value> arguments) {
  if (!state().python) {
    state().was_called_while_loading = true;
    return Value();
  }
  const Value message = Value::list({service, Value::list(arguments), call_stack()});
  const bool has_answered = state().python(json_of(message).c_str());
  const Value answer = pop();
  if (!has_answered) fail("raised", answer.text);  // Python still has the exception itself.
  return answer;
}

Value run_operator(const char* name, std::initializer_list<Value> arguments) {
  return request("run_operator", {name, Value::list(arguments)});
}

int keep_function(BoundFunction* function) {
  state().functions.emplace_back(function);
  return state().functions.size() - 1;
}

bool on_import(void (*body)()) {
  state().import_bodies.push_back(body);
  return true;
}

GPULAB_ENTRY bool gpulab_torch_connect(bool (*python)(const char* json)) {
  state().python = python;
  return !state().was_called_while_loading;
}

// The handle of a tensor that C++ no longer has, or 0.
GPULAB_ENTRY int64_t gpulab_torch_next_released() {
  if (state().released_handles.empty()) return 0;
  const int64_t handle = state().released_handles.back();
  state().released_handles.pop_back();
  return handle;
}

GPULAB_ENTRY void gpulab_torch_clear() { state().stack.clear(); }
GPULAB_ENTRY void gpulab_torch_push_none() { state().stack.emplace_back(); }
GPULAB_ENTRY void gpulab_torch_push_bool(bool value) { state().stack.emplace_back(value); }
GPULAB_ENTRY void gpulab_torch_push_integer(int64_t value) { state().stack.emplace_back(value); }
GPULAB_ENTRY void gpulab_torch_push_real(double value) { state().stack.emplace_back(value); }
GPULAB_ENTRY void gpulab_torch_push_text(const char* text) { state().stack.emplace_back(text); }

GPULAB_ENTRY void gpulab_torch_push_tagged(const char* tag, const char* text) {
  state().stack.push_back(Value::tagged(tag, {text}));
}

GPULAB_ENTRY void gpulab_torch_push_list(int count) {
  std::vector<Value>& stack = state().stack;
  Value list = Value::list({});
  list.items.assign(stack.end() - count, stack.end());
  stack.resize(stack.size() - count);
  stack.push_back(list);
}

// `layout` holds the storage offset, then the sizes, then the strides.
GPULAB_ENTRY void gpulab_torch_push_tensor(int64_t handle, const char* dtype, const char* device,
                                           bool requires_grad, int rank, const int64_t* layout) {
  std::shared_ptr<TensorImpl> tensor = state().tensors[handle].lock();
  if (!tensor) state().tensors[handle] = tensor = {new TensorImpl{handle}, release};
  tensor->type = Value::tagged("dtype", {dtype}).to_scalar_type();
  tensor->device = Device(device).type();
  tensor->requires_grad = requires_grad;
  tensor->storage_offset = layout[0];
  update(tensor->sizes, layout + 1, rank);
  update(tensor->strides, layout + 1 + rank, rank);
  state().stack.emplace_back(at::Tensor(tensor));
}

}  // namespace c10

// Calls a bound function with the list on top of the stack. Index -1 runs the import's bodies.
void gpulab_call_extension(int index) {
  using namespace c10;
  const Value arguments = pop();
  try {
    if (index >= 0) {
      request("set_result", {state().functions[index]->call(arguments.items)});
    } else {
      for (const auto body : state().import_bodies) body();
    }
  } catch (const Error& error) {
    request("set_error", {error.python_type, error.what(), error.frames});
  }
}
