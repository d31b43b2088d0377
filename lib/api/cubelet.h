/* cubelet: error-bounded compression of 3D volumes, on the GPU or the CPU.
 *
 * Every function may be called from many threads at once, on one context or on several.
 * Values are in native byte order and C order: x, the last axis, varies fastest. */
#ifndef CUBELET_H
#define CUBELET_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum cubelet_status {
  CUBELET_OK = 0,
  CUBELET_INVALID_ARGUMENT = 1,
  CUBELET_DAMAGED = 2,       /* the bytes are cut short, altered, or not cubelet's */
  CUBELET_NEWER_FORMAT = 3,  /* written by a later cubelet */
  CUBELET_NO_DEVICE = 4,     /* the requested GPU is absent or unusable */
  CUBELET_OUT_OF_MEMORY = 5, /* on the host or on the GPU */
  CUBELET_OUT_OF_REACH = 6,  /* no setting gives the requested ratio */
  CUBELET_SENTINEL = 7,      /* not returned any more: far values stay exact */
  CUBELET_STOPPED = 8,       /* a callback returned other than 0 */
  CUBELET_FAILED = 9
} cubelet_status;

/* Why the calling thread's last failed call failed. */
const char* cubelet_last_message(void);
const char* cubelet_version(void);

typedef enum cubelet_type {
  CUBELET_INT8 = 0,
  CUBELET_UINT8 = 1,
  CUBELET_INT16 = 2,
  CUBELET_UINT16 = 3,
  CUBELET_INT32 = 4,
  CUBELET_UINT32 = 5,
  CUBELET_INT64 = 6,
  CUBELET_UINT64 = 7,
  CUBELET_FLOAT16 = 8,
  CUBELET_FLOAT32 = 9,
  CUBELET_FLOAT64 = 10
} cubelet_type;

typedef enum cubelet_bound_kind {
  CUBELET_LOSSLESS = 0,
  CUBELET_ABS = 1,
  CUBELET_REL = 2,
  CUBELET_POINTWISE = 3,
  CUBELET_PSNR = 4,
  CUBELET_RATIO = 5
} cubelet_bound_kind;

/* For the field `fast`, where any other number counts as CUBELET_FAST. */
typedef enum cubelet_speed {
  CUBELET_DEFAULT_SPEED = 0,
  CUBELET_FAST = 1,
  CUBELET_TURBO = 2
} cubelet_speed;

/* ---- Contexts: a device, threads, and buffers that are reused between calls ---- */

typedef struct cubelet_context cubelet_context;

/* 0 if there is no driver, no GPU, or no CUDA in this build. */
int cubelet_gpu_count(void);

/* `device` is "auto" (or NULL), "cpu" or "cuda"; "auto:N" and "cuda:N" name a GPU other than 0.
 * 0 threads means one for each core, and 0 bytes means 1 GiB of host memory. */
cubelet_status cubelet_open(const char* device, int threads, uint64_t memory_bytes,
                            cubelet_context** context);
void cubelet_close(cubelet_context* context);

/* ---- Settings and results ---- */

#define CUBELET_MAX_FILLS 8

typedef struct cubelet_settings {
  cubelet_bound_kind kind;
  double value;
  int fast;       /* a cubelet_speed */
  int fill_count; /* values that count as missing, beside NaN and the infinities */
  uint64_t fill_bits[CUBELET_MAX_FILLS]; /* each as its bit pattern, zero-extended */
} cubelet_settings;

typedef struct cubelet_report {
  char device[96]; /* what did the work */
  char note[160];  /* something that the user should hear of, or empty */
  uint64_t encoded_bytes;
  /* After encoding, no value is further off than this: the bound for ABS and REL, the measured
   * worst error for PSNR and RATIO, and the fraction of each magnitude for POINTWISE. */
  double error_limit;
  double psnr; /* reached, for PSNR and RATIO */
} cubelet_report;

/* ---- A volume in memory, host or device, to one run of bytes and back ---- */

/* `*bytes` is host memory, to be released with cubelet_free. `report` may be NULL. */
cubelet_status cubelet_encode(cubelet_context* context, const void* values, cubelet_type type,
                              const uint64_t shape[3], const cubelet_settings* settings,
                              void** bytes, size_t* size, cubelet_report* report);
cubelet_status cubelet_describe(const void* bytes, size_t size, cubelet_type* type,
                                uint64_t shape[3]);
cubelet_status cubelet_decode(cubelet_context* context, const void* bytes, size_t size,
                              void* values, size_t capacity_bytes, cubelet_report* report);
void cubelet_free(void* bytes);

/* ---- An array of rank 1 to 4, to bytes in your own buffer and back ----
 *
 * Values and bytes may each be in host or GPU memory. `stream` is a cudaStream_t, and NULL is
 * CUDA's default stream: GPU memory is touched after the work that is queued there. A call returns
 * when its own work is done.
 *
 * Set each struct's `struct_size` to its sizeof, and all that you do not use to 0. */

#define CUBELET_MAX_RANK 4

typedef struct cubelet_array {
  size_t struct_size;
  void* data; /* the value whose indices are all 0 */
  cubelet_type type;
  int rank;
  uint64_t shape[CUBELET_MAX_RANK]; /* the first `rank` count */
  const int64_t* strides;           /* in bytes, for each axis; NULL for dense values in C order */
} cubelet_array;

typedef struct cubelet_options {
  size_t struct_size;
  cubelet_bound_kind kind;
  int fast; /* a cubelet_speed */
  double value;
  int loose_zeros; /* lets zeros change within the bound, as other values do */
  int fill_count;  /* as in cubelet_settings */
  uint64_t fill_bits[CUBELET_MAX_FILLS];
  int bound_only; /* keeps the bound and the missing values above, and lets no guard act */
  int reserved;   /* 0 */
} cubelet_options;

typedef struct cubelet_result {
  size_t struct_size;
  uint64_t encoded_bytes;
  double error_limit; /* these four as in cubelet_report */
  double psnr;
  char device[96];
  char note[512];
} cubelet_result;

/* A capacity that is enough for any values of the array's type and shape, in this context. */
cubelet_status cubelet_max_encoded_size(const cubelet_context* context, const cubelet_array* array,
                                        size_t* size);
/* Writes `result->encoded_bytes` bytes, or returns CUBELET_INVALID_ARGUMENT if they do not fit. */
cubelet_status cubelet_encode_array(cubelet_context* context, const cubelet_array* array,
                                    const cubelet_options* options, void* bytes, size_t capacity,
                                    void* stream, cubelet_result* result);
/* Sets the array's type, rank and shape, and leaves its data and strides alone. */
cubelet_status cubelet_describe_array(cubelet_context* context, const void* bytes, size_t size,
                                      void* stream, cubelet_array* array);
/* The array has the type and shape that the bytes hold. `result` may be NULL. */
cubelet_status cubelet_decode_array(cubelet_context* context, const void* bytes, size_t size,
                                    const cubelet_array* array, void* stream,
                                    cubelet_result* result);

/* ---- A part of such an array, for which only the blocks that it touches are decoded ---- */

/* Along each axis: `count` values from `start` on, `step` apart. */
typedef struct cubelet_region {
  size_t struct_size;
  int rank; /* if it is not 0, it must be the array's */
  /* 2, 4 or 8 gives the means of boxes with that many of those values along each of the last three
   * axes. Of four axes, a last one of up to 4 values is left alone, and the others are taken. */
  int coarse;
  uint64_t start[CUBELET_MAX_RANK];
  uint64_t count[CUBELET_MAX_RANK]; /* 0 goes on to the end of the axis */
  uint64_t step[CUBELET_MAX_RANK];  /* 0 counts as 1 */
  /* Means leave out the values that were missing when the array was encoded, and these. */
  uint64_t fill_bits[CUBELET_MAX_FILLS];
  int fill_count;
  int reserved; /* 0 */
} cubelet_region;

/* As cubelet_describe_array and cubelet_decode_array, with the shape that the region gives. */
cubelet_status cubelet_describe_region(cubelet_context* context, const void* bytes, size_t size,
                                       const cubelet_region* region, void* stream,
                                       cubelet_array* array);
cubelet_status cubelet_decode_region(cubelet_context* context, const void* bytes, size_t size,
                                     const cubelet_region* region, const cubelet_array* array,
                                     void* stream, cubelet_result* result);

/* ---- Volumes of any size, through callbacks, within the context's memory ----
 *
 * Axis 0 counts the volumes of a stack that share one bound; axes 1 to 3 are z, y and x. Callbacks
 * run on many threads at once unless a comment says otherwise, and stop the work by returning
 * other than 0. The buffers that they are handed are dense host memory. */

typedef struct cubelet_box {
  uint64_t start[4];
  uint64_t count[4];
} cubelet_box;

typedef struct cubelet_layout {
  cubelet_type type;
  uint64_t shape[4];
  uint64_t brick[4]; /* along axis 0, its frames: each may be predicted from those before it */
  /* The cell of the grid in which the values are stored outside (a source or target chunk); all 1
   * for contiguous data. Where memory allows, each cell is in one box only, each pass. */
  uint64_t granule[4];
  uint64_t pad_bits; /* what a reader of whole bricks sees past the volume's edge */
  int big_endian;    /* the byte order that a reader of whole bricks gets */
} cubelet_layout;

/* Sets `layout->brick` from the type, the shape, the granule and the context's memory. A
 * `brick[0]` other than 0 asks for that many frames. */
cubelet_status cubelet_choose_brick(const cubelet_context* context, cubelet_layout* layout);

typedef struct cubelet_encode_io {
  void* user;
  int (*read)(void* user, const cubelet_box* box, void* values);
  /* Takes each brick once; one call at a time, in an order that threads do not change. */
  int (*put_brick)(void* user, const uint64_t corner[4], const void* bytes, size_t size);
  /* Optional. 0 for a brick that was never written: it is neither read nor encoded. */
  int (*has_brick)(void* user, const uint64_t corner[4]);
  /* Optional; one call at a time. `fraction` runs from 0 to 1 over all passes. */
  int (*progress)(void* user, double fraction);
} cubelet_encode_io;

/* The values may be read more than once. `result` may be NULL, here and in cubelet_decode_bricks.
 */
cubelet_status cubelet_encode_bricks(cubelet_context* context, const cubelet_layout* layout,
                                     const cubelet_options* options, const cubelet_encode_io* io,
                                     cubelet_result* result);

typedef enum cubelet_brick_form {
  CUBELET_BRICK_ENCODED = 0,
  CUBELET_BRICK_ABSENT = 1, /* all `pad_bits` */
  CUBELET_BRICK_PLAIN = 2   /* a whole brick of values as they are, in the layout's byte order */
} cubelet_brick_form;

typedef struct cubelet_decode_io {
  void* user;
  /* Says how the brick is stored and in how many bytes; `get_brick` then fetches those. */
  int (*find_brick)(void* user, const uint64_t corner[4], cubelet_brick_form* form, size_t* size);
  int (*get_brick)(void* user, const uint64_t corner[4], void* bytes, size_t size);
  /* Optional: without it the bricks are decoded and dropped. It may change `values`. */
  int (*write)(void* user, const cubelet_box* box, void* values);
  /* Optional; one call at a time. With it, a bad brick reads as `pad_bits` and the work goes on. */
  int (*damaged)(void* user, const cubelet_box* box, cubelet_status status, const char* message);
  int (*progress)(void* user, double fraction);
} cubelet_decode_io;

/* Decodes `region`, or everything if it is NULL, and fetches only the bricks that it touches.
 * Boxes are in the volume's coordinates, and the granule's grid starts at the region's corner. */
cubelet_status cubelet_decode_bricks(cubelet_context* context, const cubelet_layout* layout,
                                     const cubelet_box* region, const cubelet_decode_io* io,
                                     cubelet_result* result);

/* ---- One brick ---- */

#define CUBELET_MODE_COUNT 10

typedef struct cubelet_brick_info {
  int format_version;
  /* constant, wavelet, basis, interpolate, predict, exact, copy, verbatim, turbo, pyramid */
  uint64_t blocks_by_mode[CUBELET_MODE_COUNT];
} cubelet_brick_info;

/* Checks the brick's checksum, and decodes no values. */
cubelet_status cubelet_inspect_brick(const void* bytes, size_t size, cubelet_brick_info* info);

#ifdef __cplusplus
}
#endif

#endif
