#include <gtest/gtest.h>
#include <sys/wait.h>

#include <future>

#include "cuda/nvrtc/pool.h"
#include "cuda/nvrtc/search.h"

namespace ingot::cuda {
namespace {

bool has_child_process() { return waitpid(-1, nullptr, WNOHANG) >= 0; }

class Workers : public ::testing::Test {
 protected:
  void SetUp() override {
    if (nvrtc.library == nullptr) GTEST_SKIP() << "there is no NVRTC";
  }

  static Nvrtc::Job storing(const std::string& value) {
    return {.source = "#include \"value.h\"\nextern \"C\" __global__ void entry(int* x) { *x = VALUE; }",
            .flags = {"-arch=sm_80"},
            .header_names = {"value.h"},
            .header_texts = {"#define VALUE " + value}};
  }

  const Nvrtc nvrtc = find_nvrtc(80);
};

TEST_F(Workers, GiveWhatThisProcessWould) {
  const NvrtcWorker worker(INGOT_NVRTC_WORKER, nvrtc);
  for (const std::string value : {"1", "undeclared", "2"}) {
    const Nvrtc::Outcome expected = nvrtc.compile(storing(value));
    const Nvrtc::Outcome outcome = worker.compile(storing(value)).value_or(Nvrtc::Outcome{.status = -1});
    EXPECT_EQ(outcome.status == 0, value != "undeclared");
    EXPECT_EQ(outcome.status, expected.status);
    EXPECT_EQ(outcome.log, expected.log);
    EXPECT_EQ(outcome.cubin, expected.cubin);
  }
}

TEST_F(Workers, ServeManyThreadsAndEndWithThePool) {
  constexpr int kThreads = 6;
  {
    NvrtcPool pool(nvrtc, INGOT_NVRTC_WORKER, 0);
    std::vector<std::future<Nvrtc::Outcome>> outcomes(kThreads);
    for (int i = 0; i < kThreads; ++i)
      outcomes[i] =
          std::async(std::launch::async, [&, i] { return pool.compile(storing(std::to_string(i))); });
    for (int i = 0; i < kThreads; ++i)
      EXPECT_EQ(outcomes[i].get().cubin, nvrtc.compile(storing(std::to_string(i))).cubin);
    EXPECT_TRUE(has_child_process());
  }
  EXPECT_FALSE(has_child_process());
}

TEST_F(Workers, AreSoughtUnderTheNameThatTheyAreBuiltWith) {
  EXPECT_EQ(nvrtc_worker_program().filename(), std::filesystem::path(INGOT_NVRTC_WORKER).filename());
}

TEST_F(Workers, DoNotStartForOneThread) {
  NvrtcPool pool(nvrtc, INGOT_NVRTC_WORKER, 1);
  for (const char* value : {"1", "2"}) EXPECT_EQ(pool.compile(storing(value)).status, 0);
  EXPECT_FALSE(has_child_process());
}

TEST_F(Workers, AreNotNeededIfTheyAreMissingOrDie) {
  for (const char* program : {"", "/no/such/program", "/bin/false"}) {
    NvrtcPool pool(nvrtc, program, 0);
    EXPECT_EQ(pool.compile(storing("1")).cubin, nvrtc.compile(storing("1")).cubin);
    EXPECT_FALSE(has_child_process());
  }
}

}  // namespace
}  // namespace ingot::cuda
