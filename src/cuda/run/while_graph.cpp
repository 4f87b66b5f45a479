#include "cuda/run/while_graph.h"

namespace ingot::cuda {
namespace {

// cudaGraphSetConditional(handle, --*counter > 0 && *condition). It is PTX, since the runtime has no
// compiler.
constexpr char kLoopTest[] = R"(
.version 8.0
.target sm_60
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
.visible .entry entry(.param .u64 handle_in, .param .u64 condition_in, .param .u64 counter_in) {
  .reg .b64 %handle, %condition, %counter;
  .reg .b32 %left, %holds;
  .reg .pred %has_more;
  ld.param.u64 %handle, [handle_in];
  ld.param.u64 %condition, [condition_in];
  ld.param.u64 %counter, [counter_in];
  ld.u8 %holds, [%condition];
  ld.u32 %left, [%counter];
  sub.s32 %left, %left, 1;
  st.u32 [%counter], %left;
  setp.gt.s32 %has_more, %left, 0;
  selp.b32 %holds, %holds, 0, %has_more;
  {
    .param .b64 first;
    .param .b32 second;
    st.param.b64 [first], %handle;
    st.param.b32 [second], %holds;
    call.uni cudaGraphSetConditional, (first, second);
  }
  ret;
}
)";

// What is put on its stream is added to a graph.
class Capture {
 public:
  explicit Capture(GraphHandle graph) {
    constexpr unsigned kNonBlocking = 1;
    constexpr int kRelaxed = 2;
    driver().create_stream(&stream_, kNonBlocking);
    if (const Status status = driver().begin_capture.status(stream_, graph, nullptr, nullptr, 0, kRelaxed)) {
      driver().destroy_stream(stream_);
      throw_driver_error("cuStreamBeginCaptureToGraph", status);
    }
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() {
    GraphHandle same = nullptr;
    driver().end_capture.status(stream_, &same);
    driver().destroy_stream.status(stream_);
  }

  StreamHandle stream() const { return stream_; }

 private:
  StreamHandle stream_ = nullptr;
};

class WhileGraph final : public DeviceLoop {
 public:
  WhileGraph(Gpu& gpu, std::byte* counter) : gpu_(gpu), counter_(counter) {
    driver().create_graph(&graph_, 0);
  }
  WhileGraph(const WhileGraph&) = delete;
  WhileGraph& operator=(const WhileGraph&) = delete;
  ~WhileGraph() override {
    release_quietly(gpu_, [&] {
      if (executable_ != nullptr) driver().destroy_graph_exec(executable_);
      driver().destroy_graph(graph_);
    });
  }

  void record(const Module& test, const Device::Iteration& iteration, const std::byte* condition) {
    constexpr unsigned kSetAtEachLaunch = 1;
    WhileNodeParameters loop;
    driver().current_context(&loop.context);
    driver().create_condition(&loop.handle, graph_, loop.context, 1, kSetAtEachLaunch);
    GraphNodeHandle node = nullptr;
    driver().add_while_node(&node, graph_, nullptr, nullptr, 0, &loop);
    {
      const Capture capture(loop.bodies[0]);
      iteration(capture.stream());
      const LaunchConfig one_thread{{1, 1, 1}, {1, 1, 1}, 0, capture.stream(), nullptr, 0};
      void* arguments[] = {&loop.handle, static_cast<void*>(&condition), static_cast<void*>(&counter_)};
      driver().launch(&one_thread, test.function(), arguments, nullptr);
    }
    driver().instantiate_graph(&executable_, graph_, 0);
  }

  void launch(std::int32_t most, StreamHandle stream) override {
    const ContextScope scope(gpu_);
    driver().set_words(counter_, most, 1, stream);
    driver().launch_graph(executable_, stream);
  }

 private:
  Gpu& gpu_;
  std::byte* counter_;
  GraphHandle graph_ = nullptr;
  GraphExecHandle executable_ = nullptr;
};

}  // namespace

bool driver_has_loops() {
  constexpr int kFirstVersion = 12040;
  int version = 0;
  driver().version(&version);
  return version >= kFirstVersion && driver().create_condition.exists();
}

std::shared_ptr<const Module> load_loop_test(Gpu& gpu) {
  return gpu.load(std::as_bytes(std::span(kLoopTest)), false);
}

std::unique_ptr<DeviceLoop> record_while_graph(Gpu& gpu, const Module& test,
                                               const Device::Iteration& iteration, const std::byte* condition,
                                               std::byte* counter) {
  const ContextScope scope(gpu);
  auto loop = std::make_unique<WhileGraph>(gpu, counter);
  loop->record(test, iteration, condition);
  return loop;
}

}  // namespace ingot::cuda
