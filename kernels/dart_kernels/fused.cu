// Keyframe selection in two launches for a whole chunk. greedy.py is the same logic as array code.

typedef long long int64;

// One row of the table that fused.py builds. Pointers spare a copy of every video's features.
struct Video {
  const float* features;  // (frames, dimensions)
  const float* queries;   // (queries, dimensions)
  int64 frames;
  int64 first_time;   // its first entry in the chunk's times
  int64 first_query;  // its first row in the chunk's outputs
};

#define WARP 32
#define ALL_LANES 0xffffffffu
#define HUGE_FLOAT 3.0e38f

#define TILE 32        // frames along each side of a block's tile
#define SIDE 8         // threads along each side: SIDE * SIDE a block
#define PER_THREAD 4   // TILE / SIDE
#define DEPTH 32       // dimensions staged in shared memory at a time

// Copies DEPTH dimensions of TILE frames, transposed, with zeros past the ends.
__device__ void stage(float (*tile)[TILE + 1], const Video& video, int dimensions, int first_frame,
                      int first_dimension) {
  for (int cell = threadIdx.x; cell < TILE * DEPTH; cell += SIDE * SIDE) {
    const int frame = first_frame + cell / DEPTH, dimension = first_dimension + cell % DEPTH;
    tile[cell % DEPTH][cell / DEPTH] = frame < video.frames && dimension < dimensions
                                           ? video.features[(int64)frame * dimensions + dimension]
                                           : 0.0f;
  }
}

// Fills the band of each video's base kernel; `bases` arrives zeroed.
// Grid: (videos, tiles, tiles). Tiles below the diagonal or outside the band return at once.
extern "C" __global__ void base_kernels(const Video* videos, const double* times, float* bases,
                                        int length, int dimensions, float visual_sigma,
                                        float temporal_sigma, float band_sigmas) {
  __shared__ float row_tile[DEPTH][TILE + 1], column_tile[DEPTH][TILE + 1];
  if (blockIdx.y > blockIdx.z) return;
  const Video video = videos[blockIdx.x];
  const int top = blockIdx.y * TILE, left = blockIdx.z * TILE;
  const int row = threadIdx.x / SIDE, column = threadIdx.x % SIDE;
  times += video.first_time;

  float temporal[PER_THREAD][PER_THREAD];  // squared gaps in sigmas; negative outside the band
  int any_in_band = 0;
#pragma unroll
  for (int a = 0; a < PER_THREAD; ++a) {
#pragma unroll
    for (int b = 0; b < PER_THREAD; ++b) {
      const int i = top + row + a * SIDE, j = left + column + b * SIDE;
      temporal[a][b] = -1.0f;
      if (i < video.frames && j < video.frames) {
        const float gap = (float)(times[i] - times[j]) / temporal_sigma;
        if (fabsf(gap) <= band_sigmas) {
          temporal[a][b] = gap * gap;
          any_in_band = 1;
        }
      }
    }
  }
  if (!__syncthreads_or(any_in_band)) return;

  // Squared differences, not dot products: identical frames come out at exactly 0.
  float visual[PER_THREAD][PER_THREAD] = {};
  for (int first = 0; first < dimensions; first += DEPTH) {
    stage(row_tile, video, dimensions, top, first);
    stage(column_tile, video, dimensions, left, first);
    __syncthreads();
#pragma unroll 8
    for (int k = 0; k < DEPTH; ++k) {
#pragma unroll
      for (int a = 0; a < PER_THREAD; ++a) {
#pragma unroll
        for (int b = 0; b < PER_THREAD; ++b) {
          const float difference = row_tile[k][row + a * SIDE] - column_tile[k][column + b * SIDE];
          visual[a][b] += difference * difference;
        }
      }
    }
    __syncthreads();
  }

  float* base = bases + (int64)blockIdx.x * length * length;
#pragma unroll
  for (int a = 0; a < PER_THREAD; ++a) {
#pragma unroll
    for (int b = 0; b < PER_THREAD; ++b) {
      if (temporal[a][b] < 0.0f) continue;
      const int i = top + row + a * SIDE, j = left + column + b * SIDE;
      const float value =
          expf(-0.5f * (visual[a][b] / (visual_sigma * visual_sigma) + temporal[a][b]));
      base[(int64)i * length + j] = value;
      if (top != left) base[(int64)j * length + i] = value;
    }
  }
}

// The largest value in the block, returned to every thread. Also a barrier.
__device__ float block_max(float value) {
  __shared__ float of_warp[WARP];
  for (int lanes = WARP / 2; lanes > 0; lanes /= 2)
    value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, lanes));
  if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = value;
  __syncthreads();
  for (int warp = 0; warp < (int)blockDim.x / WARP; ++warp) value = fmaxf(value, of_warp[warp]);
  __syncthreads();
  return value;
}

#ifndef DYNAMIC_SHARED
#define DYNAMIC_SHARED(name) extern __shared__ float name[]
#endif

// Relevance and the whole greedy selection, a block for each query.
// A query's working set is (2 + steps) * length floats: in shared memory where it fits, else in
// `spill`. `weights` arrives zeroed and `keyframes` filled with -1.
extern "C" __global__ void select_keyframes(
    const Video* videos, const int* video_of_query, const float* bases, float* spill,
    float* weights, int* keyframes, int length, int dimensions, int max_keyframes, int steps,
    int spills, int printed_relevance, int printed_stop, float temperature, float min_score_range,
    float stop_ratio, float tie_tolerance, float residual_floor) {
  DYNAMIC_SHARED(shared);
  const int64 query = blockIdx.x;
  const Video video = videos[video_of_query[query]];
  const int frames = video.frames, thread = threadIdx.x, threads = blockDim.x;
  const float* base = bases + (int64)video_of_query[query] * length * length;
  const float* text = video.queries + (query - video.first_query) * dimensions;
  float* roots = spills ? spill + query * (2 + steps) * length : shared;
  float* residuals = roots + length;
  float* factor = residuals + length;  // (steps, length)

  // Cosines, a warp for each frame so that reads coalesce. They borrow `roots`.
  float highest = -HUGE_FLOAT, lowest = HUGE_FLOAT;
  for (int i = thread / WARP; i < frames; i += threads / WARP) {
    const float* feature = video.features + (int64)i * dimensions;
    float score = 0.0f;
#pragma unroll 8
    for (int k = thread % WARP; k < dimensions; k += WARP) score += feature[k] * text[k];
    for (int lanes = WARP / 2; lanes > 0; lanes /= 2)
      score += __shfl_xor_sync(ALL_LANES, score, lanes);
    if (thread % WARP == 0) roots[i] = score;
    highest = fmaxf(highest, score);
    lowest = fminf(lowest, score);
  }
  highest = block_max(highest);
  const float spread = fmaxf(highest + block_max(-lowest), min_score_range);

  // From here on, each thread alone writes the entries of its own frames.
  float largest = 0.0f;
  for (int i = thread; i < frames; i += threads) {
    const float score = printed_relevance ? roots[i] : (roots[i] - highest) / spread;
    const float weight = 1.0f / (1.0f + expf(-score / temperature));
    weights[query * length + i] = residuals[i] = weight;
    roots[i] = sqrtf(weight);
    largest = fmaxf(largest, weight);
  }

  float first_gain = 0.0f;
  for (int step = 0; step < steps; ++step) {
    const float near_best = block_max(largest) * (1.0f - tie_tolerance);
    int earliest = thread;
    while (earliest < frames && !(residuals[earliest] >= near_best)) earliest += threads;
    const int pick = (int)-block_max(-(float)earliest);
    if (pick >= frames) return;  // nothing is left, or the input held NaN

    const float gain = residuals[pick];
    if (step == 0) {
      first_gain = gain;
    } else {
      const bool worth_taking =
          printed_stop ? gain <= powf(first_gain, stop_ratio) : gain >= stop_ratio * first_gain;
      if (!worth_taking || gain <= residual_floor * first_gain) return;
    }
    if (thread == 0) keyframes[query * max_keyframes + step] = pick;
    __syncthreads();  // every thread has read the gain before its owner clears it

    const float* base_row = base + (int64)pick * length;
    const float pick_root = roots[pick], scale = 1.0f / sqrtf(gain);
    largest = 0.0f;
    for (int i = thread; i < frames; i += threads) {
      float entry = base_row[i] * roots[i] * pick_root;
      for (int earlier = 0; earlier < step; ++earlier)
        entry -= factor[earlier * length + pick] * factor[earlier * length + i];
      entry *= scale;
      factor[step * length + i] = entry;
      residuals[i] = i == pick ? 0.0f : residuals[i] - entry * entry;
      largest = fmaxf(largest, residuals[i]);
    }
  }
}
