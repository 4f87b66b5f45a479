// The driver's functions for streams and events.
#include <utility>

#include "machine.h"

using namespace stand_in;

STAND_IN_API int cuStreamCreate(Handle* stream, unsigned /*flags*/) {
  return call(__func__, [&](Machine& m) { *stream = m.add(std::make_unique<Stream>()); });
}

STAND_IN_API int cuStreamDestroy_v2(Handle stream) {
  return call(__func__, [&](Machine& m) { m.remove<Stream>(stream); });
}

STAND_IN_API int cuStreamSynchronize(Handle handle) {
  return call(__func__, [&](Machine& m) {
    const Stream& stream = m.stream(handle);
    if (stream.capture) m.refuse(capture_unsupported, "the stream is being captured");
    stream.progress->release();
  });
}

STAND_IN_API int cuStreamBeginCapture_v2(Handle stream, int /*mode*/) {
  return call(__func__, [&](Machine& m) { m.stream(stream).capture = std::make_unique<Graph>(); });
}

STAND_IN_API int cuStreamEndCapture(Handle stream, Handle* graph) {
  return call(__func__, [&](Machine& m) { *graph = m.add(std::move(m.stream(stream).capture)); });
}

STAND_IN_API int cuStreamIsCapturing(Handle stream, int* is_capturing) {
  return call(__func__, [&](Machine& m) { *is_capturing = m.stream(stream).capture ? 1 : 0; });
}

STAND_IN_API int cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, Machine::capture_mode());
  return success;
}

STAND_IN_API int cuStreamWaitEvent(Handle stream, Handle event, unsigned /*flags*/) {
  return call(__func__, [&](Machine& m) {
    if (m.stream(stream).capture) m.refuse(capture_unsupported, "an event from outside the capture");
    m.find<Event>(event);
  });
}

STAND_IN_API int cuEventCreate(Handle* event, unsigned /*flags*/) {
  return call(__func__, [&](Machine& m) { *event = m.add(std::make_unique<Event>()); });
}

STAND_IN_API int cuEventDestroy_v2(Handle event) {
  return call(__func__, [&](Machine& m) { m.remove<Event>(event); });
}

STAND_IN_API int cuEventRecord(Handle handle, Handle stream) {
  return call(__func__, [&](Machine& m) {
    const std::shared_ptr<Progress> progress = m.stream(stream).progress;
    Event& event = m.find<Event>(handle);
    event.behind = progress->is_held ? progress : nullptr;
    event.release = progress->releases;
  });
}

STAND_IN_API int cuEventQuery(Handle event) {
  return call(__func__, [&](Machine& m) {
    m.check_no_capture();
    if (!m.find<Event>(event).is_reached()) throw not_ready;
  });
}

STAND_IN_API int cuEventSynchronize(Handle handle) {
  return call(__func__, [&](Machine& m) {
    m.check_no_capture();
    const Event& event = m.find<Event>(handle);
    if (!event.is_reached()) event.behind->release();
  });
}

STAND_IN_API int cuEventElapsedTime(float* milliseconds, Handle start, Handle end) {
  return call(__func__, [&](Machine& m) {
    if (!m.find<Event>(start).is_reached() || !m.find<Event>(end).is_reached()) throw not_ready;
    // It varies, so that a tuner does not always keep its first candidate.
    *milliseconds = static_cast<float>(1 + m.counts[m.function] * 5 % 11);
  });
}
