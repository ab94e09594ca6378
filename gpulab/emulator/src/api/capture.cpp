// Turns what is submitted to a stream, and to the streams that wait for it, into a graph.
#include <algorithm>

#include "graphs.h"

namespace gpulab::emulator::streams {

struct Capture {
  graphs::Nodes nodes;
  std::vector<cudaStream_t> members;  // The first began the capture.
  bool is_relaxed = false, is_spoiled = false, has_ended = false;
};

namespace {

std::vector<std::shared_ptr<Capture>> captures;

void end_capture(std::shared_ptr<Capture> capture) {
  capture->has_ended = true;
  for (const cudaStream_t member : capture->members) member->point = {};
  captures.erase(std::find(captures.begin(), captures.end(), capture));
}

// Whether the stream that began the capture comes after every node.
bool is_joined(const Capture& capture) {
  std::vector<bool> is_reached(capture.nodes.size());
  for (size_t node : capture.members[0]->point.last_nodes) is_reached[node] = true;
  for (size_t node = capture.nodes.size(); node-- > 0;) {
    if (!is_reached[node]) return false;
    for (size_t earlier : capture.nodes[node].dependencies) is_reached[earlier] = true;
  }
  return true;
}

}  // namespace

void add_captured(CapturePoint& point, Command command) {
  graphs::Nodes& nodes = point.capture->nodes;
  nodes.push_back({std::move(command), point.last_nodes});
  point.last_nodes = {nodes.size() - 1};
}

cudaError_t join_capture(CUstream_st& stream, const CapturePoint& point) {
  if (point.capture->has_ended) {
    return set_error(cudaErrorInvalidValue, "the event was recorded in a capture that has ended");
  }
  if (!stream.point.capture) {
    stream.point.capture = point.capture;
    point.capture->members.push_back(&stream);
  } else if (stream.point.capture != point.capture) {
    return set_error(cudaErrorStreamCaptureMerge, "the event belongs to another capture");
  }
  std::vector<size_t>& last = stream.point.last_nodes;
  for (size_t node : point.last_nodes) {
    if (std::find(last.begin(), last.end(), node) == last.end()) last.push_back(node);
  }
  return cudaSuccess;
}

cudaError_t refuse_in_capture(const char* call, const CUstream_st* stream) {
  for (const std::shared_ptr<Capture>& capture : captures) {
    if (stream == find(nullptr) && capture->members[0]->is_blocking) {
      capture->is_spoiled = true;
      return set_error(cudaErrorStreamCaptureImplicit,
                       "%s uses the default stream while another is being captured: name the "
                       "captured stream",
                       call);
    }
    if (stream ? stream->point.capture == capture : !capture->is_relaxed) {
      capture->is_spoiled = true;
      return set_error(cudaErrorStreamCaptureUnsupported,
                       "%s waits for the device, and captured work does not run until its graph "
                       "is launched",
                       call);
    }
  }
  return cudaSuccess;
}

void leave_capture(CUstream_st& stream) {
  if (!stream.point.capture) return;
  std::vector<cudaStream_t>& members = stream.point.capture->members;
  if (members[0] == &stream) return end_capture(stream.point.capture);
  members.erase(std::find(members.begin(), members.end(), &stream));
}

void abandon_captures() {
  while (!captures.empty()) end_capture(captures.back());
}

}  // namespace gpulab::emulator::streams

inline namespace gpulab_cuda {
using namespace gpulab::emulator;

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode mode) {
  CUstream_st* stream = streams::find(handle);
  if (!stream) return last_error;
  if (stream == streams::find(nullptr)) {
    return set_error(cudaErrorStreamCaptureUnsupported,
                     "the default stream cannot be captured: make one with cudaStreamCreate");
  }
  if (stream->point.capture) {
    return set_error(cudaErrorIllegalState, "the stream is already being captured");
  }
  const auto capture = std::make_shared<streams::Capture>();
  capture->members = {stream};
  capture->is_relaxed = mode == cudaStreamCaptureModeRelaxed;
  stream->point = {capture};
  streams::captures.push_back(capture);
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  *graph = nullptr;
  CUstream_st* stream = streams::find(handle);
  if (!stream) return last_error;
  const std::shared_ptr<streams::Capture> capture = stream->point.capture;
  if (!capture) return set_error(cudaErrorIllegalState, "the stream is not being captured");
  if (capture->members[0] != stream) {
    return set_error(cudaErrorStreamCaptureUnmatched, "another stream began this capture");
  }
  const bool is_joined = streams::is_joined(*capture);
  streams::end_capture(capture);
  if (capture->is_spoiled) {
    if (last_error != cudaSuccess) return last_error = cudaErrorStreamCaptureInvalidated;
    return set_error(cudaErrorStreamCaptureInvalidated, "an earlier error has spoiled the capture");
  }
  if (!is_joined) {
    return set_error(cudaErrorStreamCaptureUnjoined,
                     "another stream has captured work that this one does not wait for: join it "
                     "with cudaEventRecord and cudaStreamWaitEvent");
  }
  *graph = graphs::create(capture->nodes);
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, cudaStreamCaptureStatus* status) {
  const CUstream_st* stream = streams::find(handle);
  if (!stream) return last_error;
  *status = cudaStreamCaptureStatusNone;
  if (const auto& capture = stream->point.capture) {
    *status =
        capture->is_spoiled ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
  }
  return cudaSuccess;
}

}  // namespace gpulab_cuda
