// A search cannot leave out a query's own component, which is where its nearest rows are. So the
// components are split into two halves, each half asks in the other, and each is split again. Every
// pair from two components meets once in each direction, and no pair within a large one ever does.
#include "core/clusters/components.h"

#include "core/exec/sort.h"

namespace pgp::clusters {
namespace {

class CrossSearch {
 public:
  CrossSearch(const Context& context, const Points& points, size_t k,
              FunctionRef<void(const Crossing&)> take)
      : context_(context), points_(points), k_(k), take_(take) {}

  // The participants are in the order of their components.
  void run(std::span<const Participant> all) {
    // Among so few, passing over a query's own component costs less than more searches would.
    constexpr size_t kFewParticipants = 512;
    if (all.empty() || all.front().component == all.back().component) return;
    if (all.size() <= kFewParticipants) return ask(all, all, true);
    const RowNumber middle = all[all.size() / 2].component;
    const size_t before =
        std::ranges::lower_bound(all, middle, {}, &Participant::component) - all.begin();
    const size_t after =
        all.end() - std::ranges::upper_bound(all, middle, {}, &Participant::component);
    const size_t split = before > after ? before : all.size() - after;
    for (const auto& [own, other] : {std::pair(all.first(split), all.subspan(split)),
                                     std::pair(all.subspan(split), all.first(split))}) {
      ask(own, other, false);
      run(own);
    }
  }

 private:
  // The rows of the participants at some `places`. With `labels`, each has its component for an id.
  std::unique_ptr<GatheredRows> gather(std::span<const Participant> all,
                                       std::span<const RowNumber> places, bool labels) const {
    Buffer<RowNumber> chosen(places.size());
    for_each_on_threads(context_.call, places.size(),
                        [&](size_t i) { chosen[i] = all[places[i]].point; });
    auto rows = std::make_unique<GatheredRows>(context_.call, points_.rows(), chosen);
    for (size_t i = 0; labels && i < places.size(); ++i) rows->ids()[i] = all[places[i]].component;
    return rows;
  }

  void ask(std::span<const Participant> own, std::span<const Participant> other, bool are_same) {
    Call& call = context_.call;
    const Buffer<RowNumber> asking =
        numbers_where(call, own.size(), [&](size_t i) { return own[i].radius >= 0; });
    if (asking.empty()) return;
    double radius = 0;
    for_each_in_order(call, asking.size(),
                      [&](size_t i) { radius = std::max(radius, own[asking[i]].radius); });
    const Buffer<RowNumber> searched =
        numbers_where(call, other.size(), [&](size_t i) { return other[i].least_radius < radius; });
    const auto table = gather(other, searched, are_same);
    Searcher searcher(context_, table->table());
    Vector<Buffer<Neighbour>> lists(call.threads());
    const size_t batch =
        call.available_for(workspace::kCrossingQueries) / (points_.rows().row_bytes() + 12) + 1;
    for (size_t done = 0; done < asking.size(); done += batch) {
      const auto part = std::span(asking).subspan(done, std::min(batch, asking.size() - done));
      const auto report = [&](size_t query, std::span<const Neighbour> nearest) {
        Buffer<Neighbour>& list = lists[ThreadPool::current_thread()];
        list.assign(nearest);
        for (Neighbour& neighbour : list) neighbour.row = other[searched[neighbour.row]].point;
        take_({own[part[query]].point, list, list.size() == k_ ? list.back().distance : radius});
      };
      searcher.search(gather(own, part, are_same)->table().rows, {k_, radius, are_same}, report);
    }
  }

  const Context& context_;
  const Points& points_;
  size_t k_;
  FunctionRef<void(const Crossing&)> take_;
};

// Numbers the components that ask from 1, by their radii, so that a half has similar ones. The rest
// need not be told apart, and all get 0. Returns the last number.
size_t renumber_components(Call& call, size_t points, std::span<Participant> participants) {
  Buffer<RowNumber> numbers = filled_buffer<RowNumber>(call, points, 0);
  Buffer<Participant> asking;  // one of each component
  for_each_in_order(call, participants.size(), [&](size_t i) {
    if (participants[i].radius >= 0 && std::exchange(numbers[participants[i].component], 1) == 0) {
      asking.push_back(participants[i]);
    }
  });
  sort_any(call, std::span(asking),
           [](const Participant& a, const Participant& b) { return a.radius < b.radius; });
  for_each_on_threads(call, asking.size(), [&](size_t i) { numbers[asking[i].component] = i + 1; });
  for_each_on_threads(call, participants.size(), [&](size_t i) {
    participants[i].component = numbers[participants[i].component];
  });
  return asking.size();
}

}  // namespace

void search_across(const Context& context, const Points& points, Buffer<Participant> participants,
                   size_t k, FunctionRef<void(const Crossing&)> take) {
  const size_t last = renumber_components(context.call, points.count(), participants);
  radix_sort(context.call, participants, std::bit_width(last),
             [](const Participant& participant) { return participant.component; });
  CrossSearch(context, points, k, take).run(participants);
}

}  // namespace pgp::clusters
