#include "formats/transcode/compress_file.hpp"

#include <algorithm>

#include "formats/hdf5/tree_copy.hpp"
#include "formats/hdf5/writers.hpp"
#include "formats/transcode/dataset_encoder.hpp"
#include "formats/transcode/lookahead.hpp"

namespace cubelet::formats {
namespace {

double total_bytes(const std::vector<Plan>& plans) {
  double total = 0;
  for (const Plan& plan : plans) {
    if (plan.compress) total += static_cast<double>(plan.entry->size_bytes());
  }
  return total;
}

class Compression {
 public:
  Compression(const Input& input, const CompressOptions& options, const Codec& codec,
              Budget::Share& share, const Observer& observer, std::optional<std::string> dispatcher)
      : input_(input),
        options_(options),
        codec_(codec),
        share_(share),
        observer_(observer),
        dispatcher_(std::move(dispatcher)),
        plans_(plan_file(input, options, observer)),
        steps_(observer.progress, total_bytes(plans_)),
        outcome_(outcome_before(input, options, plans_)) {}

  Outcome run(PendingFile& output) {
    if (input_.hdf5() == nullptr) {
      write_array(output);
    } else if (std::ranges::any_of(plans_, &Plan::compress)) {
      write_tree(output);
    } else {
      const Seal& seal = input_.hdf5()->seal();
      output.file().copy_from(input_.file(), seal.body_bytes);
      append_seal(output.file(), seal.runs, output.stamp());
    }
    warn_of_file(outcome_, observer_);
    return std::move(outcome_);
  }

 private:
  void write_tree(PendingFile& output) {
    // These are in the order of the tree's objects, which is that in which it is copied.
    std::vector<const Plan*> plans;
    std::vector<const Entry*> entries;
    for (const Plan& plan : plans_) {
      if (!plan.compress) continue;
      plans.push_back(&plan);
      entries.push_back(plan.entry);
    }
    std::vector<std::unique_ptr<DatasetEncoder>> encoders(plans.size());
    // A cluster has workers of its own.
    Lookahead ahead(share_, dispatcher_ ? std::vector<const Entry*>() : entries, [&](size_t index) {
      encoders[index] = encoder_for(*plans[index]);
      encoders[index]->work_ahead();
    });

    const h5::Source& source = *input_.hdf5();
    h5::Target target(output, &source);
    const auto replace = [&](const h5::Object& object, h5::Translation& translation,
                             const h5::Adopter& adopt) {
      const auto found = std::ranges::lower_bound(
          entries, object.index, {}, [](const Entry* entry) { return entry->object->index; });
      if (found == entries.end() || (*found)->object != &object) return false;
      const size_t index = found - entries.begin();
      const Plan& plan = *plans[index];
      const auto encoder = ahead.await(index) ? std::move(encoders[index]) : encoder_for(plan);
      const h5::Dataset bricks = [&] {
        const h5::Lock lock;
        const h5::Dataset original = source.dataset(object);
        h5::Dataset created = target.create_dataset(translation.type_for(original.type),
                                                    original.space, encoder->storage(), &original);
        adopt(created);
        return created;
      }();
      return write(plan, *encoder, target, bricks);
    };
    h5::copy_tree(source, target, replace, observer_);
    target.finish(/*sealed=*/true, source.appendix());
  }

  void write_array(PendingFile& output) {
    const Plan& plan = plans_.front();
    const Entry& entry = *plan.entry;
    h5::Target target(output, nullptr);
    {
      const auto encoder = plan.compress ? encoder_for(plan) : nullptr;
      h5::Dataset dataset = target.create_dataset(
          h5::type_of(*entry.element), h5::space_of(entry.own_shape(), entry.own_shape()),
          encoder ? encoder->storage() : h5::Storage{}, nullptr);
      target.link(dataset.id, entry.name);
      if (encoder) {
        write(plan, *encoder, target, dataset);
      } else {
        const Slab all = Slab::whole(entry.shape);  // of one value, or of none
        auto values = read_values(*input_.reader(entry, codec_), *entry.element, all);
        h5::open_writer(target, dataset, /*leave_holes=*/false)
            ->write(all, Strided::dense(values.data(), all.count, entry.element->size()));
      }
      dataset.id.close();
    }
    target.finish(/*sealed=*/true);
  }

  [[nodiscard]] std::unique_ptr<DatasetEncoder> encoder_for(const Plan& plan) const {
    return std::make_unique<DatasetEncoder>(input_, plan, options_.brick, codec_, dispatcher_);
  }

  // False if the dataset is to be copied after all.
  bool write(const Plan& plan, DatasetEncoder& encoder, h5::Target& target,
             const h5::Dataset& bricks) {
    const Progress progress = steps_.next(static_cast<double>(plan.entry->size_bytes()));
    const std::optional<Checked> checked =
        encoder.write(target, bricks, {observer_.warn, progress});
    DatasetOutcome& outcome = outcome_.datasets[&plan - plans_.data()];
    if (!checked) {
      outcome.note = kWouldNotShrink;
      return false;
    }
    outcome_.take(checked->report, observer_);
    outcome.coded = true;
    outcome.guarantee = checked->guarantee;
    outcome.brick_bytes = bricks.stored_bytes();
    return true;
  }

  const Input& input_;
  const CompressOptions& options_;
  const Codec& codec_;
  Budget::Share& share_;
  const Observer& observer_;
  std::optional<std::string> dispatcher_;
  std::vector<Plan> plans_;
  Steps steps_;
  Outcome outcome_;
};

}  // namespace

Outcome compress_file(const Input& input, PendingFile& output, const CompressOptions& options,
                      const Codec& codec, Budget::Share& share, const Observer& observer,
                      const std::optional<std::string>& dispatcher) {
  return Compression(input, options, codec, share, observer, dispatcher).run(output);
}

}  // namespace cubelet::formats
