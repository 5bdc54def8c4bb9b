// Just enough of CUDA to run the kernels on a CPU. A block is one thread of the host for each of
// its own, so that a missing barrier is a real race; blocks run one after another.
#include <barrier>
#include <atomic>
#include <cmath>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __shared__ static
#define DYNAMIC_SHARED(name) float* name = block->shared.data()

struct Index { unsigned x, y, z; };
static thread_local Index threadIdx, blockIdx;
static Index blockDim;

struct Block {
  Block(unsigned threads, unsigned shared_bytes)
      : all(threads), lanes(threads), shared(shared_bytes / sizeof(float), NAN) {
    for (unsigned i = 0; i < threads / 32; ++i) warps.push_back(std::make_unique<std::barrier<>>(32));
  }
  std::barrier<> all;
  std::vector<std::unique_ptr<std::barrier<>>> warps;
  std::vector<float> lanes, shared;
  std::atomic<int> vote{0};
};
static Block* block;

static void __syncthreads() { block->all.arrive_and_wait(); }

static int __syncthreads_or(int predicate) {
  if (predicate) block->vote = 1;
  __syncthreads();
  const int result = block->vote;
  __syncthreads();
  block->vote = 0;
  __syncthreads();
  return result;
}

static float __shfl_xor_sync(unsigned, float value, int lane_mask) {
  auto& warp = *block->warps[threadIdx.x / 32];
  block->lanes[threadIdx.x] = value;
  warp.arrive_and_wait();
  const float result = block->lanes[threadIdx.x ^ lane_mask];
  warp.arrive_and_wait();
  return result;
}

// As cuLaunchKernel does, it takes a pointer to each argument.
template <typename... Parameters>
static void launch(void (*kernel)(Parameters...), const unsigned* shape, void** arguments) {
  const unsigned threads = shape[3];
  Block state(threads, shape[4]);
  block = &state;
  blockDim = {threads, 1, 1};
  std::barrier between_blocks(threads);
  std::vector<std::jthread> workers;
  for (unsigned thread = 0; thread < threads; ++thread)
    workers.emplace_back([&, thread] {
      threadIdx = {thread, 0, 0};
      for (unsigned i = 0; i < shape[0] * shape[1] * shape[2]; ++i) {
        blockIdx = {i % shape[0], i / shape[0] % shape[1], i / shape[0] / shape[1]};
        [&]<size_t... I>(std::index_sequence<I...>) {
          kernel(*static_cast<Parameters*>(arguments[I])...);
        }(std::index_sequence_for<Parameters...>{});
        between_blocks.arrive_and_wait();
      }
    });
}

#define EXPORT(name)                                                       \
  extern "C" void launch_##name(const unsigned* shape, void** arguments) { \
    launch(name, shape, arguments);                                        \
  }
