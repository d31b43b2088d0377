#include "formats/transcode/compress_file.hpp"

#include <algorithm>

#include "formats/array/chunk_choice.hpp"
#include "formats/hdf5/brick_writer.hpp"
#include "formats/hdf5/conventions.hpp"
#include "formats/hdf5/record.hpp"
#include "formats/hdf5/tree_copy.hpp"
#include "formats/hdf5/writers.hpp"
#include "formats/io/failure.hpp"
#include "formats/transcode/meaning_checks.hpp"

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
              const Observer& observer, std::optional<std::string> dispatcher)
      : input_(input),
        options_(options),
        codec_(codec),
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
    warn_of_file(input_, outcome_, observer_);
    return std::move(outcome_);
  }

 private:
  void write_tree(PendingFile& output) {
    const h5::Source& source = *input_.hdf5();
    h5::Target target(output, &source);
    const auto replace = [&](const h5::Object& object, h5::Translation& translation,
                             const h5::Adopter& adopt) {
      // Plans are in the order of the tree's objects.
      const auto plan = std::ranges::lower_bound(plans_, &object, {},
                                                 [](const Plan& one) { return one.entry->object; });
      return plan != plans_.end() && plan->entry->object == &object && plan->compress &&
             compress_dataset(*plan, target, translation, adopt);
    };
    h5::copy_tree(source, target, replace, observer_);
    target.finish(/*sealed=*/true);
  }

  bool compress_dataset(const Plan& plan, h5::Target& target, h5::Translation& translation,
                        const h5::Adopter& adopt) {
    const auto reader = input_.reader(*plan.entry, codec_);
    const h5::Dataset original = input_.hdf5()->dataset(*plan.entry->object);
    const h5::Dataset bricks = target.create_dataset(
        translation.type_for(original.type), original.space, storage_for(plan, *reader), &original);
    adopt(bricks);

    h5::Record record{{},
                      fills_with_blank(input_, plan, *reader),
                      original.indirect() ? h5::Storage{} : original.storage,
                      reader->has_holes()};
    if (plan.entry->compressed) {
      record.storage = h5::read_record(original.id).value_or(h5::Record{}).storage;
    } else if (!record.storage.filters.empty()) {
      record.stored_bytes = original.stored_bytes();
    }
    const size_t bricks_before = target.brick_count();
    const uint64_t max_bytes = most_brick_bytes(input_, plan);
    if (encode(plan, *reader, target, bricks, record, max_bytes)) return true;
    target.keep_bricks(bricks_before);
    outcome_of(plan).note = kWouldNotShrink;
    return false;
  }

  void write_array(PendingFile& output) {
    const Plan& plan = plans_.front();
    const Entry& entry = *plan.entry;
    h5::Target target(output, nullptr);
    {
      const auto reader = input_.reader(entry, codec_);
      h5::Dataset dataset = target.create_dataset(
          h5::type_of(*entry.element), h5::space_of(entry.own_shape(), entry.own_shape()),
          plan.compress ? storage_for(plan, *reader) : h5::Storage{}, nullptr);
      target.link(dataset.id, entry.name);
      if (plan.compress) {
        encode(plan, *reader, target, dataset, {{}, plan.settings.fills, {}},
               most_brick_bytes(input_, plan));
      } else {
        const Slab all = Slab::whole(entry.shape);  // of one value, or of none
        auto values = read_values(*reader, *entry.element, all);
        h5::open_writer(target, dataset, /*leave_holes=*/false)
            ->write(all, Strided::dense(values.data(), all.count, entry.element->size()));
      }
      dataset.id.close();
    }
    target.finish(/*sealed=*/true);
  }

  [[nodiscard]] h5::Storage storage_for(const Plan& plan, ArrayReader& reader) const {
    const Entry& entry = *plan.entry;
    const auto [chunk, shortened] = choose_chunk(codec_, reader, *entry.element, entry.shape,
                                                 plan.settings, wishes_of(plan, options_.brick));
    if (shortened) {
      observer_.warn(fmt::format(
          "{}: its bricks are {}, since with so many axes the middle lengths must divide its own",
          entry.label(), shape_text(entry.element->without_parts(chunk.lengths))));
    }
    return h5::brick_storage(chunk, *entry.element);
  }

  // False if the bricks would take more than `max_bytes`.
  bool encode(const Plan& plan, ArrayReader& reader, h5::Target& target, const h5::Dataset& bricks,
              h5::Record record, uint64_t max_bytes) {
    Plan with_blanks = plan;
    with_blanks.settings.fills = record.fills;
    if (plan.per_axis)
      with_blanks.settings.level_of = level_finder(h5::fold_of(bricks), *plan.per_axis);
    const Progress progress = steps_.next(static_cast<double>(plan.entry->size_bytes()));
    const size_t bricks_before = target.brick_count();
    const auto write_record = [&](const Settings& settings, const Guarantee& guarantee) {
      // Lossless settings may leave the missing values out.
      record.fills = (settings.fills.empty() ? with_blanks.settings : settings).fills;
      std::erase(record.fills, plan.packed_zero);
      record.valid = settings.valid ? settings.valid : plan.settings.valid;
      record.guarantee = guarantee;
      h5::write_record(bricks.id, record);
    };
    const auto attempt = [&](ArrayReader& values, const Settings& settings,
                             const Guarantee& expected) {
      h5::Target::drop_chunks(bricks);
      target.keep_bricks(bricks_before);
      // Written ahead of the bricks, so that it survives a cut among them.
      write_record(settings, expected);
      return h5::encode_bricks(codec_, settings, values, target, bricks, max_bytes, progress,
                               assignment_of(*plan.entry));
    };
    const auto checked = encode_checked(with_blanks, reader, bricks.shape, attempt, observer_);
    if (!checked) return false;
    outcome_.take(checked->report, observer_);
    write_record(checked->settings, checked->guarantee);

    DatasetOutcome& outcome = outcome_of(plan);
    outcome.coded = true;
    outcome.guarantee = record.guarantee;
    outcome.brick_bytes = bricks.stored_bytes();
    return true;
  }

  [[nodiscard]] std::optional<cluster::Assignment> assignment_of(const Entry& entry) const {
    if (!dispatcher_) return std::nullopt;
    return cluster::Assignment{*dispatcher_, input_.origin_of(entry)};
  }

  DatasetOutcome& outcome_of(const Plan& plan) { return outcome_.datasets[&plan - plans_.data()]; }

  const Input& input_;
  const CompressOptions& options_;
  const Codec& codec_;
  const Observer& observer_;
  std::optional<std::string> dispatcher_;
  std::vector<Plan> plans_;
  Steps steps_;
  Outcome outcome_;
};

}  // namespace

Outcome compress_file(const Input& input, PendingFile& output, const CompressOptions& options,
                      const Codec& codec, const Observer& observer,
                      const std::optional<std::string>& dispatcher) {
  return Compression(input, options, codec, observer, dispatcher).run(output);
}

}  // namespace cubelet::formats
