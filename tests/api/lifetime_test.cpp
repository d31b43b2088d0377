// What outlives a context, and what a forked child may do with one.
#include <sys/wait.h>
#include <unistd.h>

#include "api/support.hpp"

namespace api_test {
namespace {

// With this little memory the volume is several bricks, so that threads start.
ContextPtr threaded_context() { return open_context("cpu", 3, 8 << 20); }
Volume several_bricks() { return wave_volume(CUBELET_UINT8, {20, 256, 256}); }

struct Result {
  Result(cubelet_context* context, const Volume& volume) {
    const cubelet_settings settings = bound(CUBELET_LOSSLESS);
    void* made = nullptr;
    EXPECT_EQ(cubelet_encode(context, volume.bytes.data(), volume.type, volume.shape.data(),
                             &settings, &made, &size, nullptr),
              CUBELET_OK);
    bytes.reset(static_cast<std::byte*>(made));
  }

  std::unique_ptr<std::byte, void (*)(void*)> bytes{nullptr, cubelet_free};
  size_t size = 0;
};

// A child that hangs is ended by its alarm.
bool succeeds_in_a_child(const std::function<bool()>& action) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(action() ? 0 : 1);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

TEST(Lifetime, a_result_outlives_its_context) {
  const Volume volume = wave_volume(CUBELET_INT16, {5, 20, 30});
  const Result result(open_context("cpu").get(), volume);
  const Buffer copy(result.bytes.get(), result.bytes.get() + result.size);
  EXPECT_TRUE(decode(open_context("cpu").get(), copy).bytes == volume.bytes);
  cubelet_free(nullptr);
}

TEST(Lifetime, a_freed_result_is_reused_by_its_own_context_alone) {
  const Volume volume = wave_volume(CUBELET_INT16, {5, 20, 30});
  const ContextPtr own = open_context("cpu");
  const auto address = [&](cubelet_context* context) {
    return reinterpret_cast<uintptr_t>(Result(context, volume).bytes.get());
  };
  const uintptr_t first = address(own.get());
  EXPECT_NE(address(open_context("cpu").get()), first);
  EXPECT_EQ(address(own.get()), first);
}

TEST(Lifetime, a_forked_child_can_close_use_and_open_contexts) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer allows no new threads after a fork";
#endif
  const Volume volume = several_bricks();
  const cubelet_settings settings = bound(CUBELET_ABS, 2);
  ContextPtr context = threaded_context();
  ASSERT_TRUE(round_trips(context.get(), volume, settings));
  EXPECT_TRUE(succeeds_in_a_child([&] {
    context.reset();
    return bool(round_trips(threaded_context().get(), volume, settings));
  }));
  EXPECT_TRUE(succeeds_in_a_child([&] {
    const bool works = round_trips(context.get(), volume, settings);
    context.reset();
    return works;
  }));
  EXPECT_TRUE(round_trips(context.get(), volume, settings));
}

}  // namespace
}  // namespace api_test
