/* A program written for release 0.1: it is built against that release's header, and runs on
 * today's library.
 *
 *   released_caller          uses every call, and fails if one misbehaves
 *   released_caller FILE     decodes what cubelet_encode gave, to standard output */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "released/cubelet.h"

#define REQUIRE(condition) require(condition, #condition)

/* A struct with bytes behind it, which a library with a longer one would read or overwrite. */
#define FENCED(type)             \
  struct {                       \
    type inside;                 \
    unsigned char fence[kFence]; \
  }

enum { kDepth = 40, kHeight = 33, kWidth = 35, kCount = kDepth * kHeight * kWidth };
enum { kBrickDepth = 32, kBricks = 2, kFence = 256, kFenceByte = 0xA5, kMostFileBytes = 1 << 20 };

static const uint64_t kShape[3] = {kDepth, kHeight, kWidth};
static const double kBound = 1e-2;
static const float kFill = -999;

static float values[kCount];
static float decoded[kCount];
static void* bricks[kBricks];
static size_t brick_sizes[kBricks];

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "failed: %s (last message: %s)\n", what, cubelet_last_message());
  exit(EXIT_FAILURE);
}

static int is_intact(const unsigned char* fence) {
  return fence[0] == kFenceByte && memcmp(fence, fence + 1, kFence - 1) == 0;
}

static void require_bound_then_clear(void) {
  for (int i = 0; i < kCount; ++i) {
    REQUIRE(fabs((double)decoded[i] - values[i]) <= (values[i] == kFill ? 0 : kBound));
  }
  memset(decoded, 0, sizeof decoded);
}

static size_t row_start(const cubelet_box* box, uint64_t row) {
  const uint64_t z = box->start[1] + row / box->count[2];
  const uint64_t y = box->start[2] + row % box->count[2];
  return (z * kHeight + y) * kWidth + box->start[3];
}

static int read_box(void* user, const cubelet_box* box, void* dense) {
  for (uint64_t row = 0; row < box->count[1] * box->count[2]; ++row) {
    memcpy((float*)dense + row * box->count[3], (float*)user + row_start(box, row),
           box->count[3] * sizeof(float));
  }
  return 0;
}

static int write_box(void* user, const cubelet_box* box, void* dense) {
  for (uint64_t row = 0; row < box->count[1] * box->count[2]; ++row) {
    memcpy((float*)user + row_start(box, row), (float*)dense + row * box->count[3],
           box->count[3] * sizeof(float));
  }
  return 0;
}

static int put_brick(void* user, const uint64_t corner[4], const void* bytes, size_t size) {
  const size_t index = corner[1] / kBrickDepth;
  (void)user;
  bricks[index] = malloc(size);
  if (bricks[index] == NULL) return 1;
  memcpy(bricks[index], bytes, size);
  brick_sizes[index] = size;
  return 0;
}

static int find_brick(void* user, const uint64_t corner[4], cubelet_brick_form* form,
                      size_t* size) {
  (void)user;
  *form = CUBELET_BRICK_ENCODED;
  *size = brick_sizes[corner[1] / kBrickDepth];
  return 0;
}

static int get_brick(void* user, const uint64_t corner[4], void* bytes, size_t size) {
  (void)user;
  memcpy(bytes, bricks[corner[1] / kBrickDepth], size);
  return 0;
}

static void use_memory_calls(cubelet_context* context, const cubelet_settings* settings) {
  FENCED(cubelet_report) report;
  memset(&report, kFenceByte, sizeof report);
  void* bytes;
  size_t size;
  REQUIRE(cubelet_encode(context, values, CUBELET_FLOAT32, kShape, settings, &bytes, &size,
                         &report.inside) == CUBELET_OK);
  REQUIRE(report.inside.encoded_bytes == size && report.inside.error_limit == kBound);
  REQUIRE(strncmp(report.inside.device, "cpu", 3) == 0 && size < sizeof values / 4);

  cubelet_type type;
  uint64_t shape[3];
  REQUIRE(cubelet_describe(bytes, size, &type, shape) == CUBELET_OK);
  REQUIRE(type == CUBELET_FLOAT32 && memcmp(shape, kShape, sizeof shape) == 0);
  REQUIRE(cubelet_decode(context, bytes, size, decoded, sizeof decoded, &report.inside) ==
          CUBELET_OK);
  REQUIRE(is_intact(report.fence));
  require_bound_then_clear();

  REQUIRE(cubelet_decode(context, bytes, size, decoded, 1, NULL) == CUBELET_INVALID_ARGUMENT);
  REQUIRE(cubelet_decode(context, bytes, size - 1, decoded, sizeof decoded, NULL) ==
          CUBELET_DAMAGED);
  REQUIRE(strlen(cubelet_last_message()) > 0);
  cubelet_free(bytes);
}

static void use_brick_calls(cubelet_context* context, const cubelet_settings* settings) {
  FENCED(cubelet_layout) layout;
  memset(&layout, kFenceByte, sizeof layout);
  layout.inside = (cubelet_layout){
      .type = CUBELET_FLOAT32, .shape = {1, kDepth, kHeight, kWidth}, .granule = {1, 1, 1, 1}};
  REQUIRE(cubelet_choose_brick(context, &layout.inside) == CUBELET_OK);
  REQUIRE(layout.inside.brick[2] == kWidth && is_intact(layout.fence));
  layout.inside.brick[0] = kBrickDepth;

  FENCED(cubelet_encode_io) source;
  memset(&source, kFenceByte, sizeof source);
  source.inside = (cubelet_encode_io){.user = values, .read = read_box, .put_brick = put_brick};
  REQUIRE(cubelet_encode_bricks(context, &layout.inside, settings, &source.inside, NULL) ==
          CUBELET_OK);

  FENCED(cubelet_decode_io) target;
  memset(&target, kFenceByte, sizeof target);
  target.inside = (cubelet_decode_io){
      .user = decoded, .find_brick = find_brick, .get_brick = get_brick, .write = write_box};
  REQUIRE(cubelet_decode_bricks(context, &layout.inside, NULL, &target.inside, NULL) == CUBELET_OK);
  require_bound_then_clear();

  FENCED(cubelet_brick_info) info;
  memset(&info, kFenceByte, sizeof info);
  REQUIRE(cubelet_inspect_brick(bricks[0], brick_sizes[0], &info.inside) == CUBELET_OK);
  uint64_t blocks = 0;
  for (int mode = 0; mode < CUBELET_MODE_COUNT; ++mode) blocks += info.inside.blocks_by_mode[mode];
  REQUIRE(info.inside.format_version >= 1 && blocks == 4 && is_intact(info.fence));
  for (int i = 0; i < kBricks; ++i) free(bricks[i]);
}

static void use_every_call(cubelet_context* context) {
  REQUIRE(strlen(cubelet_version()) > 0 && cubelet_gpu_count() >= 0);
  for (int i = 0; i < kCount; ++i) {
    const int x = i % kWidth, y = i / kWidth % kHeight, z = i / kWidth / kHeight;
    values[i] = i % 1000 == 7 ? kFill : (float)(sin(0.1 * x + 0.2 * y) * cos(0.15 * z));
  }
  FENCED(cubelet_settings) settings;
  memset(&settings, kFenceByte, sizeof settings);
  uint32_t fill_bits;
  memcpy(&fill_bits, &kFill, sizeof fill_bits);
  settings.inside = (cubelet_settings){
      .kind = CUBELET_ABS, .value = kBound, .fill_count = 1, .fill_bits = {fill_bits}};
  use_memory_calls(context, &settings.inside);
  use_brick_calls(context, &settings.inside);

  void* bytes;
  size_t size;
  values[0] = values[1] = 1e30F;
  settings.inside.kind = CUBELET_REL;
  REQUIRE(cubelet_encode(context, values, CUBELET_FLOAT32, kShape, &settings.inside, &bytes, &size,
                         NULL) == CUBELET_SENTINEL);
}

static void decode_file(cubelet_context* context, const char* path) {
  static const size_t kValueSizes[] = {1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8};
  static unsigned char bytes[kMostFileBytes];
  FILE* file = fopen(path, "rb");
  REQUIRE(file != NULL);
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);

  cubelet_type type;
  uint64_t shape[3];
  REQUIRE(cubelet_describe(bytes, size, &type, shape) == CUBELET_OK);
  const size_t size_bytes = shape[0] * shape[1] * shape[2] * kValueSizes[type];
  void* volume = malloc(size_bytes);
  REQUIRE(cubelet_decode(context, bytes, size, volume, size_bytes, NULL) == CUBELET_OK);
  REQUIRE(fwrite(volume, 1, size_bytes, stdout) == size_bytes);
  free(volume);
}

int main(int count, char** words) {
  cubelet_context* context;
  REQUIRE(cubelet_open("cpu", 2, 0, &context) == CUBELET_OK);
  if (count > 1) {
    decode_file(context, words[1]);
  } else {
    use_every_call(context);
  }
  cubelet_close(context);
  return EXIT_SUCCESS;
}
