// The Team of codec/turbo/encoder.hpp, for one thread.
#if defined(CUBELET_CPU_TURBO_TEAM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CUBELET_CPU_TURBO_TEAM_INL
#undef CUBELET_CPU_TURBO_TEAM_INL
#else
#define CUBELET_CPU_TURBO_TEAM_INL
#endif

#include "cpu/turbo/cell_packer-inl.hpp"
#include "cpu/turbo/cell_unpacker-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

// Lifts kLength lines that lie side by side.
template <int kLength, bool kInverse, bool kIsShort>
CUBELET_ENTRY_POINT void lift_lines(int16_t* first, ptrdiff_t pitch, int length, int16_t curve) {
  CUBELET_INDEPENDENT
  for (int x = 0; x < kLength; ++x) {
    turbo::LiftedLine<turbo::InShorts, kLength> line;
    CUBELET_UNROLL
    for (int i = 0; i < kLength; ++i) line.template at<kInverse>(i) = first[i * pitch + x];
    kInverse ? line.template unlift<kIsShort>(length, curve)
             : line.template lift<kIsShort>(length, curve);
    CUBELET_UNROLL
    for (int i = 0; i < kLength; ++i) first[i * pitch + x] = line.template at<!kInverse>(i);
  }
}

template <int kLength, bool kInverse>
void lift_square(int16_t* first, ptrdiff_t pitch, int length, int16_t curve) {
  if (length == kLength) return lift_lines<kLength, kInverse, false>(first, pitch, length, curve);
  lift_lines<kLength, kInverse, true>(first, pitch, length, curve);
}

template <int kLength>
CUBELET_ENTRY_POINT void turn_square(const int16_t* from, int16_t* to) {
  using D = hn::CappedTag<int16_t, kLength>;
  for (ptrdiff_t row = 0; row < kLength; row += hn::MaxLanes(D())) {
    for (ptrdiff_t x = 0; x < kLength; x += Strip<D>::kGroup) {
      hn::Vec<D> columns[Strip<D>::kGroup];
      Strip<D>::load(from + row * kEdge + x, kEdge, columns);
      CUBELET_UNROLL
      for (int k = 0; k < Strip<D>::kGroup; ++k)
        hn::Store(columns[k], D(), to + (x + k) * kEdge + row);
    }
  }
}

template <int kLength, bool kInverse>
void lift_level(turbo::TurboTile tile, Shape shape, bool is_flat, int16_t curve) {
  const auto along_z = [&] {
    for (ptrdiff_t y = 0; y < kLength && !is_flat; ++y)
      lift_square<kLength, kInverse>(tile.plane(0) + y * kEdge, turbo::TurboTile::kPlanePitch,
                                     shape.z, curve);
  };
  if (kInverse) along_z();
  for (int z = 0; z < shape.z; ++z) {
    alignas(64) int16_t turned[kLength * kEdge];
    if (!kInverse) lift_square<kLength, false>(tile.plane(z), kEdge, shape.y, curve);
    turn_square<kLength>(tile.plane(z), turned);
    lift_square<kLength, kInverse>(turned, kEdge, shape.x, curve);
    turn_square<kLength>(turned, tile.plane(z));
    if (kInverse) lift_square<kLength, true>(tile.plane(z), kEdge, shape.y, curve);
  }
  if (!kInverse) along_z();
}

template <class S, class Action>
CUBELET_ENTRY_POINT void run_for_type(const Action& action) {
  action(S{});
}

class TurboThread {
 public:
  explicit TurboThread(TurboWorkspace& workspace) : workspace_(workspace) {}

  [[nodiscard]] turbo::TurboTile tile() const { return {workspace_.tile}; }
  [[nodiscard]] turbo::TurboState& state() const { return workspace_.state; }

  template <class Step>
  static void planes(int count, const Step& step) {
    for (int z = 0; z < count; ++z) step(z);
  }
  template <class Step>
  static void lead(const Step& step) {
    step();
  }
  static void wait() {}
  template <class Action>
  static void with_type(Type type, const Action& action) {
    with_storage(type, CallForType<Action>{action});
  }

  template <bool kInverse>
  __attribute__((noinline)) void transform(Shape shape, bool is_flat, bool is_curved,
                                           int finest) const {
    for (int i = finest; i < turbo::kLevels; ++i) {
      const int level = kInverse ? turbo::kLevels - 1 - i + finest : i;
      auto* lift = level == 0 ? lift_level<32, kInverse>
                              : (level == 1 ? lift_level<16, kInverse> : lift_level<8, kInverse>);
      lift(tile(), turbo::shape_at_level(shape, is_flat, level), is_flat,
           is_curved || level > 0 ? -1 : 0);
    }
  }

  [[nodiscard]] CUBELET_ENTRY_POINT turbo::RunEntry pack(int z) const {
    static_assert(turbo::TurboTile::kPlanePitch / 2 >= turbo::kRawRunWords + kMostPlanes);
    return pack_cells(tile().plane(z), tile().run(z));
  }

  [[nodiscard]] CUBELET_ENTRY_POINT bool unpack(int z, turbo::RunEntry entry,
                                                const uint32_t* run) const {
    return unpack_cells(entry, run, tile().plane(z));
  }

  static void copy_words(const uint32_t* from, uint32_t count, uint32_t* to) {
    memcpy(to, from, count * sizeof *from);
  }

 private:
  template <class Action>
  struct CallForType {
    const Action& action;
    template <class S>
    void operator()(S /*storage*/) const {
      run_for_type<S>(action);
    }
  };

  TurboWorkspace& workspace_;
};

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
