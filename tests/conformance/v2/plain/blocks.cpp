// Each block from its pieces to its values: "Lossy blocks", "Lossless blocks" and "Last steps".
#include "conformance/v2/plain/blocks.hpp"

#include "conformance/v2/plain/modes.hpp"

namespace plain::v2 {
namespace {

constexpr std::array kModeNames = {"constant", "wavelet", "basis", "interpolate",
                                   "predict",  "exact",   "copy"};
constexpr std::array kNumberingNames = {"ordered", "fixed point", "binary",
                                        "decimal", "palette",     "phased"};

const Model& model_of(const Body& body, const Block& block) {
  return body.models[block.from_frames ? 1 : 0];
}

void note_features(const Body& body, const Block& block, Features& used) {
  const std::string mode = kModeNames[block.mode];
  const std::string of_frames = block.from_frames ? " from frames" : "";
  used.insert((body.wide ? "wide " : "") + mode);
  if (block.from_frames) used.insert({mode + of_frames, "depth " + std::to_string(block.depth())});
  if (block.from_frames && body.wide) used.insert("wide from frames");
  if (block.masked) used.insert("masked " + mode);
  if (block.masked && block.has_second) used.insert("second pattern");
  if (block.snaps) used.insert("snaps");
  if (block.mode == kPredict || block.mode == kExact) {
    used.insert((block.learned ? "learned " : "Lorenzo ") + mode);
    if (block.learned) used.insert("taps" + of_frames);
  }
  if (block.lossless()) {
    const std::string numbering = kNumberingNames[block.numbering];
    used.insert({numbering, numbering + " " + body.type.kind + std::to_string(body.type.bits)});
    if (block.shift > 0) used.insert("shifted " + numbering);
  }
  for (int a = 0; a < 3 && block.mode == kBasis; ++a) {
    if (model_of(body, block).slots[slot_of(a, block.shape[a])].empty()) continue;
    used.insert(
        {"rotation" + of_frames, block.shape[a] < 32 ? "short rotation" : "whole rotation"});
  }
}

// Word is unsigned, so that it wraps round.
template <class Real, class Word>
class BlockDecoder {
 public:
  BlockDecoder(const Body& body, const Block& block, Pieces pieces, const History<Real>& history)
      : body_(body),
        block_(block),
        pieces_(std::move(pieces)),
        missing_(pieces_.masks[0]),
        forecast_(forecast_of(block, pieces_.frame_taps, history)),
        work_(count_of(block.shape)),
        values_(work_.size()) {}

  Values decode(Features& used) {
    block_.lossless() ? decode_lossless() : decode_lossy(used);
    pieces_.tails.finish();
    for (size_t i = 0; i < values_.size(); ++i) {
      if (missing_[i]) values_[i] = block_.patterns[pieces_.masks[1][i] ? 1 : 0];
    }
    for (const auto& [i, number] : pieces_.lists[kValues]) values_[i] = number;
    return values_;
  }

  [[nodiscard]] std::vector<Real> history() const {
    std::vector<Real> history = work_;
    for (Real& h : history) h = clamp(h, Real{-0x1p63}, Real{0x1p63});
    return history;
  }

 private:
  using Signed = std::make_signed_t<Word>;
  static constexpr int kMostReach = 8 * sizeof(Word) - 2;

  static Real real(uint64_t word) { return static_cast<Real>(static_cast<Signed>(word)); }
  static Real limited(Real x, int reach) {
    return clamp(x, -std::ldexp(Real{1}, reach), std::ldexp(Real{1}, reach));
  }
  static Word rounded(Real x, int reach) {
    return static_cast<Signed>(std::rint(limited(x, reach)));
  }
  [[nodiscard]] int reach() const {
    return block_.masked ? std::min(block_.reach, kMostReach) : kMostReach;
  }

  void undo_transform() {
    const Point& shape = block_.shape;
    for (Real& c : work_) c *= static_cast<Real>(block_.step + 12) / 8;
    if (block_.mode == kWavelet) return undo_wavelet(work_, shape);
    for (const Point& p : points_of(shape)) {
      if (!is_inside({p[0] / 4, p[1] / 4, p[2] / 4}, pieces_.corner)) work_[index_of(p, shape)] = 0;
    }
    undo_basis(work_, shape,
               [&](int slot, int n) { return synthesis(n, model_of(body_, block_).slots[slot]); });
  }

  void undo_prediction() {
    const Predictor predictor(model_of(body_, block_), block_);
    for (const Point& p : points_of(block_.shape)) {
      const int i = index_of(p, block_.shape);
      const Real guess = predictor.guess(work_, p);
      work_[i] = missing_[i] ? limited(guess, reach()) : guess + 2 * work_[i];
      require(std::isfinite(work_[i]), "a prediction is not finite");
    }
  }

  void decode_lossy(Features& used) {
    std::ranges::transform(pieces_.codes, work_.begin(), real);
    if (block_.mode == kInterpolate) {
      work_ = undo_interpolation(work_, block_.shape);
    } else if (block_.mode == kPredict) {
      undo_prediction();
    } else {
      undo_transform();
    }
    for (size_t i = 0; i < work_.size(); ++i) {
      Real& w = work_[i];
      if (block_.from_frames) w += forecast_[i];
      w += static_cast<Real>(static_cast<int64_t>(block_.level));
      if (block_.snaps && std::abs(w) <= 1) w = 0;
    }
    for (const auto& [i, number] : pieces_.lists[kNudges]) {
      work_[i] = std::fma(Real{2}, number == 0 ? Real{1} : Real{-1}, work_[i]);
    }
    for (const auto& [i, number] : pieces_.lists[kCorrections]) {
      work_[i] = number == 0 ? 0 : std::fma(Real{2}, real(unzigzag(number)), work_[i]);
      used.insert(number == 0 ? "correction to zero" : "correction by steps");
    }
    const int first_plane = block_.frame * body_.shape[0] + 32 * block_.place[0];
    for (const Point& p : points_of(block_.shape)) {
      const int i = index_of(p, block_.shape);
      values_[i] = value_of_work(body_.scales[first_plane + p[0]], work_[i], pieces_.masks[1][i]);
    }
  }

  void decode_lossless() {
    const Predictor predictor(model_of(body_, block_), block_);
    std::vector<Word> q(work_.size());
    for (const Point& p : points_of(block_.shape)) {
      const int i = index_of(p, block_.shape);
      const auto code = static_cast<Word>(missing_[i] ? 0 : pieces_.codes[i]);
      q[i] = block_.mode == kCopy ? copied(q, block_.shape, p, code)
                                  : code + rounded(predictor.guess(work_, p), reach());
      work_[i] = real(q[i]);
    }
    std::vector<uint64_t> phases(block_.shape[0]);
    for (uint64_t& phase : phases) phase = block_.numbering == kPhased ? pieces_.tails.bits(24) : 0;
    for (size_t i = 0; i < q.size(); ++i) {
      if (block_.from_frames) {
        q[i] += rounded(forecast_[i], kMostReach);
        work_[i] += forecast_[i];
      }
      const auto n = static_cast<int64_t>(static_cast<Signed>(q[i]) + block_.level);
      if (!missing_[i])
        values_[i] = value_of_number(body_, block_, n, phases[i / (q.size() / phases.size())],
                                     pieces_.tails);
    }
  }

  const Body& body_;
  const Block& block_;
  Pieces pieces_;
  const std::vector<bool>& missing_;
  std::vector<Real> forecast_;
  std::vector<Real> work_;
  Values values_;
};

template <class Real, class Word>
Values decode_blocks(Body& body, Features& used) {
  const ptrdiff_t frame_values = count_of(body.shape);
  Values values(frame_values * body.frame_count);
  std::vector<History<Real>> histories(count_of(coarse(body.shape, 32)));
  for (int index = 0; index < std::ssize(body.blocks); ++index) {
    const Block& block = body.blocks[index];
    note_features(body, block, used);
    History<Real>& history = histories[index % histories.size()];
    Values own(count_of(block.shape), block.constant);
    if (block.mode == kConstant) {
      history.emplace_front(own.size());
    } else {
      BlockDecoder<Real, Word> decoder(body, block, read_pieces(body, index, used), history);
      own = decoder.decode(used);
      history.push_front(decoder.history());
    }
    if (history.size() > 3) history.pop_back();
    put_cube(own, block.place, 32, body.shape, values.begin() + block.frame * frame_values);
  }
  return values;
}

}  // namespace

Values read_blocks(Reader& in, const Description& brick, Features& used) {
  Body body = read_parts(in, brick, used);
  Values values = body.wide ? decode_blocks<double, uint64_t>(body, used)
                            : decode_blocks<float, uint32_t>(body, used);
  body.raw.finish();
  body.escapes.finish();
  for (const Reader& stream : body.symbols) stream.finish();
  for (const Reader& stream : body.gaps) stream.finish();
  return values;
}

}  // namespace plain::v2
