/* Compresses a volume in memory, gets it back, and checks the bound. */
#include <cubelet.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { kEdge = 64, kCount = kEdge * kEdge * kEdge };

static float values[kCount];
static float decoded[kCount];

static void check(cubelet_status status) {
  if (status == CUBELET_OK) return;
  fprintf(stderr, "cubelet: %s\n", cubelet_last_message());
  exit(EXIT_FAILURE);
}

int main(void) {
  for (int i = 0; i < kCount; ++i) {
    const int x = i % kEdge, y = i / kEdge % kEdge, z = i / kEdge / kEdge;
    values[i] = (float)(sin(0.1 * x + 0.2 * y) * cos(0.15 * z));
  }
  const uint64_t shape[3] = {kEdge, kEdge, kEdge};
  const cubelet_settings settings = {.kind = CUBELET_ABS, .value = 1e-3};

  cubelet_context* context;
  void* bytes;
  size_t size;
  cubelet_report report;
  check(cubelet_open("auto", 0, 0, &context));
  check(cubelet_encode(context, values, CUBELET_FLOAT32, shape, &settings, &bytes, &size, &report));
  check(cubelet_decode(context, bytes, size, decoded, sizeof decoded, NULL));
  cubelet_free(bytes);
  cubelet_close(context);

  double worst = 0;
  for (int i = 0; i < kCount; ++i) worst = fmax(worst, fabs((double)decoded[i] - values[i]));
  printf("%zu bytes to %zu on %s, worst error %g\n", sizeof values, size, report.device, worst);
  return worst <= settings.value ? EXIT_SUCCESS : EXIT_FAILURE;
}
