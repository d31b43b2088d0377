#include <algorithm>
#include <cmath>
#include <numeric>

#include "app/cli/options.hpp"
#include "app/cli/output_names.hpp"
#include "app/cli/text.hpp"
#include "app/commands/commands.hpp"
#include "app/commands/one_volume.hpp"
#include "app/figures/preview_figure.hpp"
#include "app/jobs/taken_in.hpp"
#include "formats/io/file_metadata.hpp"
#include "formats/io/pending_file.hpp"

namespace cubelet::app {
namespace {

// Reads a dataset's slices through its middle, across its three longest axes. It holds no more of
// a slice than a few times what a panel can show.
class Slicer {
 public:
  Slicer(const Container& input, const Entry& entry, const Codec& codec,
         const std::vector<Real>& declared_fills)
      : codec_(codec),
        shape_(entry.shape),
        element_(*entry.element),
        fills_(input.missing_values(entry, declared_fills).fills),
        valid_(element_, input.missing_values(entry).valid),
        reader_(input.reader(entry, codec)) {}

  std::vector<Slice> slices() {
    std::vector<size_t> axes(element_.without_parts(shape_).size());
    if (axes.size() == 2) return {slice(0, 1)};
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::stable_sort(axes, std::greater(), [&](size_t axis) { return shape_[axis]; });
    std::sort(axes.begin(), axes.begin() + 3);
    return {slice(axes[1], axes[2]), slice(axes[0], axes[2]), slice(axes[0], axes[1])};
  }

  [[nodiscard]] std::string device() const { return device_; }

 private:
  // Evenly spaced places among so many: all of them if a panel can show that many.
  [[nodiscard]] static Dims samples(uint64_t count) {
    Dims places(std::min<uint64_t>(count, kPanelPixels));
    for (size_t i = 0; i < places.size(); ++i)
      places[i] = (2 * i + 1) * count / (2 * places.size());
    return places;
  }

  [[nodiscard]] Bytes read(const Selection& picks) {
    Bytes values(product(picks.count, element_.size()));
    MemoryWriter writer(Strided::dense(values.data(), picks.count, element_.size()),
                        element_.size());
    if (const auto* bricks = dynamic_cast<const BrickArray*>(reader_.get())) {
      device_ = bricks->decode(picks, {.writer = &writer}).device;
    } else {
      codec_.extract(*reader_, element_.type, shape_, {picks, writer});
    }
    return values;
  }

  [[nodiscard]] Real value_at(const std::byte* value) const {
    const uint64_t bits = element_.load_bits(value);
    const Real number = element_.value_of(bits).value_or(NAN);
    return std::ranges::count(fills_, bits) == 0 && valid_.holds(number) ? number : NAN;
  }

  Slice slice(size_t down, size_t across) {
    Selection plane = Selection::of(Slab::whole(shape_));
    std::string label;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      if (axis == element_.parts_axis(shape_)) {
        plane.count[axis] = 1;  // the real part
        break;
      }
      const bool shown = axis == down || axis == across;
      plane.step[axis] = shown ? std::max<uint64_t>(shape_[axis] / kPanelPixels, 1) : 1;
      plane.start[axis] = (shown ? plane.step[axis] : shape_[axis]) / 2;
      plane.count[axis] = shown ? shape_[axis] / plane.step[axis] : 1;
      label += (axis == 0 ? "[" : ", ") + (shown ? ":" : std::to_string(plane.start[axis]));
    }
    const Dims rows = samples(plane.count[down]);
    const Dims columns = samples(plane.count[across]);
    Slice result{fmt::format("{}]   {} x {}", label, shape_[down], shape_[across]),
                 static_cast<int>(rows.size()), static_cast<int>(columns.size()),
                 std::vector<Real>(rows.size() * columns.size())};
    const Bytes values = read(plane);
    for (size_t i = 0; i < result.values.size(); ++i) {
      const uint64_t place =
          rows[i / columns.size()] * plane.count[across] + columns[i % columns.size()];
      result.values[i] = value_at(&values[place * element_.size()]);
    }
    return result;
  }

  const Codec& codec_;
  Dims shape_;
  Element element_;
  std::vector<uint64_t> fills_;
  ValidValues valid_;
  std::unique_ptr<ArrayReader> reader_;
  std::string device_;
};

// The other file's dataset of the same name and shape, or else its only one of that shape.
const Entry& twin_of(const Entry& entry, const Container& other) {
  Entries alike;
  for (const Entry& choice : other.entries()) {
    if (!choice.element || choice.shape != entry.shape) continue;
    if (choice.name == entry.name) return choice;
    alike.push_back(&choice);
  }
  if (alike.size() == 1) return *alike[0];
  throw Failure("it has no dataset {} of shape {}", entry.name, shape_text(entry.own_shape()));
}

int preview(const Arguments& arguments) {
  const std::vector<std::string>& files = arguments.files();
  if (files.empty() || files.size() > 2) throw UsageError("preview takes one file or two");
  const auto output = arguments.one("output");
  if (!output) throw UsageError("preview needs -o PICTURE.png");
  require_picture_name(*output);
  const InputOptions options = input_options_of(arguments);
  const auto patterns = patterns_of(arguments);
  const auto fills = fills_of(arguments);

  const auto run = [&](Task& task) {
    const FileJob& job = task.job;
    FileResult& result = task.result;
    const Codec& codec = task.codec();
    for (const std::string& file : files) {
      if (same_file(file, job.output)) throw Failure("the output is an input");
    }
    const auto first = open_input(job.input, options);
    const Entry& entry = largest_volume(*first, patterns);
    PendingFile picture(job.output, arguments.has("force"));
    std::vector<Slices> volumes;
    FileOutcome work;
    FileMetadata metadata(job.input);
    const auto add = [&](const Container& input, const Entry& dataset, const std::string& label) {
      within(dataset.label(), [&] {
        metadata.take_in(files_taken_in(input, {{glob_for(dataset.name), {}}}));
        Slicer slicer(input, dataset, codec, fills);
        volumes.push_back({label, slicer.slices()});
        work.add_device(slicer.device());
      });
    };
    add(*first, entry, files[0]);
    if (files.size() == 2) {
      within(files[1], [&] {
        const auto other = open_input(files[1], options);
        metadata.take_in({files[1]});
        add(*other, twin_of(entry, *other), files[1]);
      });
    }
    const std::string title =
        fmt::format("{}  {} {}", entry.name, entry.element->name(), shape_text(entry.own_shape()));
    picture.file().write(0, draw_figure(title, std::move(volumes)).to_png());
    metadata.give_permissions(picture.file(), picture.temporary_path(), Permissions::Copy::kAsNew);
    picture.commit();
    result.report.lines = {fmt::format("{}: {}, on {}", job.output, title, device_text(work))};
    result.report.json.set("dataset", entry.name).set("device", device_text(work));
  };
  FileJobs list;
  list.jobs.emplace_back().input = files[0];
  list.jobs[0].output = *output;
  return run_batch(arguments, list, run);
}

}  // namespace

Command preview_command() {
  return {"preview",
          "FILE [OTHER] -o PICTURE.png [OPTION]...",
          "Draw the middle slices of the largest volume, or of two files and their difference",
          {{"Options", {{"o,output", "FILE", "the PNG to write"}, dataset_option(), fill_option()}},
           raw_options()},
          "  cubelet preview run.h5 -o slices.png\n"
          "  cubelet preview run.h5 run.cbl.h5 -d /fields/T -o error.png\n",
          preview};
}

}  // namespace cubelet::app
