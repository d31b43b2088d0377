// "Side information": the range decoder, block headers, classes and rotations.
#include <algorithm>
#include <map>

#include "conformance/v1/plain/body.hpp"

namespace plain::v1 {
namespace {

// A model goes by its name and its indices, and comes into being when it is first used.
struct Name {
  Name(const char* word, std::vector<int> numbers = {}) : text(word), indices(std::move(numbers)) {}
  Name operator[](int index) const {
    Name longer = *this;
    longer.indices.push_back(index);
    return longer;
  }
  bool operator<(const Name& other) const {
    return std::tie(text, indices) < std::tie(other.text, other.indices);
  }

  std::string_view text;
  std::vector<int> indices;
};

class RangeDecoder {
 public:
  explicit RangeDecoder(Bytes bytes) : bytes_(std::move(bytes)) {
    for (int i = 0; i < 4; ++i) code_ = code_ << 8 | next_byte();
  }

  bool bit(const Name& name) {
    Model& model = models_[name];
    const bool one = decide(model.p);
    model.p += ((one ? 65503 : 32) - model.p) * (32768 / (model.seen + 2)) >> 15;
    model.seen = std::min(model.seen + 1, 126);
    return one;
  }

  uint64_t raw(int n) {
    uint64_t value = 0;
    for (int i = 0; i < n; ++i) value = value << 1 | (decide(32768) ? 1 : 0);
    return value;
  }

  int tree(int n, const Name& name) {
    int node = 1;
    for (int i = 0; i < n; ++i) node = 2 * node + (bit(name[node]) ? 1 : 0);
    return node - (1 << n);
  }

  uint64_t number(int n, const Name& name) {
    const int w = tree(n, name[0]);
    require(w <= 64, "a number is too wide");
    if (w < 2) return w;
    const uint64_t top = bit(name[1][w]) ? 3 : 2;
    return (top << (w - 2)) + raw(w - 2);
  }

  int run(const Name& name, int last, int most) {
    int k = 0;
    while (bit(name[std::min(k, last)])) require(++k <= most, "a run is too long");
    return k;
  }

  uint64_t pattern(const Name& name, int bits) {
    if (bit(name)) last_patterns_[name] = raw(bits);
    return last_patterns_[name];
  }

 private:
  struct Model {
    int p = 32768;
    int seen = 0;
  };

  uint32_t next_byte() { return at_ < bytes_.size() ? static_cast<uint32_t>(bytes_[at_++]) : 0; }

  bool decide(uint64_t p) {
    const auto middle = static_cast<uint32_t>(low_ + ((high_ - low_) * p >> 16));
    const bool one = code_ <= middle;
    if (one) {
      high_ = middle;
    } else {
      low_ = middle + 1;
    }
    while (low_ >> 24 == high_ >> 24) {
      low_ <<= 8;
      high_ = high_ << 8 | 255;
      code_ = code_ << 8 | next_byte();
    }
    return one;
  }

  Bytes bytes_;
  size_t at_ = 0;
  uint32_t low_ = 0;
  uint32_t high_ = UINT32_MAX;
  uint32_t code_ = 0;
  std::map<Name, Model> models_;
  std::map<Name, uint64_t> last_patterns_;
};

class SideInformation {
 public:
  SideInformation(Bytes bytes, Body& body) : in_(std::move(bytes)), body_(body) {}

  void read() {
    std::array<int, 6> orders{};  // 0 for a slot that belongs to no basis block
    bool after_constant = false;
    for (const Point& place : points_of(coarse(body_.shape, 32))) {
      Block& block = body_.blocks.emplace_back();
      block.place = place;
      block.shape = cube_shape(body_.shape, place, 32);
      read_header(block, after_constant);
      after_constant = block.mode == kConstant;
      for (int a = 0; a < 3 && block.mode == kBasis; ++a) {
        orders[slot_of(a, block.shape[a])] = block.shape[a];
      }
    }
    for (int slot = 0; slot < 6; ++slot) {
      if (orders[slot] > 0 && in_.bit("learned")) read_rotation(orders[slot], body_.slots[slot]);
    }
  }

 private:
  void read_header(Block& block, bool after_constant) {
    const int mode = in_.tree(3, {"modes", {after_constant}});
    require(mode <= kDifference, "a mode is unknown");
    block.mode = static_cast<Mode>(mode);
    if (mode == kConstant) {
      block.value = in_.pattern("constants", body_.type.bits);
      return;
    }
    if (mode == kDifference) {
      for (int a = 0; a < 3; ++a) block.taps[a] = read_taps(a);
      block.exact = in_.bit("exacts");
    }
    const bool transformed = mode == kWavelet || mode == kBasis;
    if (transformed) block.step = in_.tree(5, "steps");
    if (block.exact) block.shift = in_.tree(6, "shifts");
    block.masked = in_.bit("masks");
    if (block.masked) block.missing = in_.pattern("missings", body_.type.bits);
    block.signs = body_.pointwise && !block.exact && in_.bit("signeds");
    uint64_t& level = last_level_[block.exact ? 1 : 0];
    level += unzigzag(in_.number(7, "levels"));
    block.level = static_cast<int64_t>(level);
    if (!body_.has_class_lists) read_classes(block);
    if (!block.exact) block.correction_count = in_.number(5, {"corrections", {transformed}});
    block.exact_count = in_.number(5, "exact_counts");

    const auto value_count = static_cast<uint64_t>(count_of(block.shape));
    require(block.shift < body_.type.bits, "a shift is too large");
    require(std::max(block.correction_count, block.exact_count) <= value_count, "too many fixes");
    require(block.exact ? body_.wide || body_.type.bits < 64 : body_.has_unit,
            "a block does not suit its brick");
  }

  std::array<int, 2> read_taps(int a) {
    if (in_.bit({"none", {a}})) return {0, 0};
    if (in_.bit({"plain", {a}})) return {16, 0};
    const int sum = in_.tree(6, {"sums", {a}}) - 32;
    const int second = in_.tree(6, {"seconds", {a}}) - 32;
    return {sum - second, second};
  }

  void read_classes(Block& block) {
    Point extent = {in_.tree(4, "extent_z"), 0, 0};
    if (extent[0] == 0) return;
    extent[1] = in_.tree(3, "extent_y") + 1;
    extent[2] = in_.tree(3, "extent_x") + 1;
    for (int a = 0; a < 3; ++a) {
      require(extent[a] <= coarse(block.shape, 4)[a], "coded cells lie outside the block");
    }
    const int family = block.mode == kBasis ? 0 : (block.mode == kDifference ? 2 : 1);
    for (const Point& p : points_of(extent)) {
      const int cell = index_of(p, {8, 8, 8});
      int n = 0;
      int sum = 0;
      int largest = 0;
      for (int a = 0; a < 3; ++a) {
        if (p[a] == 0) continue;
        const int neighbour = block.classes[cell - (64 >> 3 * a)];
        n += 1;
        sum += neighbour;
        largest = std::max(largest, neighbour);
      }
      int& result = block.classes[cell];
      if (n > 0 && largest == 0) {
        result = in_.bit("stirs") ? 1 + in_.run("first_run", 3, body_.class_limit()) : 0;
      } else {
        const int mean = sum * std::array{0, 48, 24, 16}[n];
        int& bias = bias_[family][cell];
        result = read_class(std::max(mean + bias, 0) + 24, n > 0 && largest * 48 - mean >= 48);
        bias += (result * 48 - mean - bias) >> (n == 0 ? 1 : 2);
      }
      require(result >= 0 && result < body_.class_limit(), "a class is out of range");
    }
  }

  int read_class(int f, bool rough) {
    const int centre = f / 48;
    const int band = centre < 3 ? centre : (centre < 6 ? 3 : 4);
    const std::vector<int> context = {band, f % 48 / 16, rough};
    if (in_.bit({"hit", context})) return centre;
    const bool above = centre == 0 || in_.bit({"above", context});
    int distance = 1;
    if ((above || centre > 1) && in_.bit(Name("further", context)[above])) {
      distance = 2 + in_.run({"runs", {above}}, 3, 2 * body_.class_limit());
    }
    return above ? centre + distance : centre - distance;
  }

  void read_rotation(int n, std::vector<Reflection>& reflections) {
    int64_t precision = 0;
    for (int first = 0; first <= n - 2; ++first) {
      if (!in_.bit("reflects")) continue;
      precision += static_cast<int64_t>(unzigzag(in_.number(3, "precisions")));
      require(precision >= 0 && precision <= 14, "a precision is out of range");
      Reflection& reflection = reflections.emplace_back();
      reflection.first = first;
      reflection.v[first] = 1 << precision;
      int typical = (1 << precision) / 2;
      for (int j = first + 1; j < n; ++j) {
        const int w = width(typical);
        const int k = std::max(w - 3, 0);
        const int high = in_.run({"normals", {std::min(w, 4)}}, 5, 1 << precision >> k);
        const int size = high << k | static_cast<int>(in_.raw(k));
        reflection.v[j] = size > 0 && in_.raw(1) == 1 ? -size : size;
        typical += (4 * size - typical) >> 1;
      }
    }
  }

  RangeDecoder in_;
  Body& body_;
  std::array<uint64_t, 2> last_level_{};
  std::array<std::array<int, 512>, 3> bias_{};
};

}  // namespace

void read_side_information(Bytes bytes, Body& body) {
  SideInformation(std::move(bytes), body).read();
}

}  // namespace plain::v1
