#include "cuda/episodes/kept_lists.h"

#include <algorithm>

namespace pgp::gpu::episodes {

bool KeptLists::open(Call& call, const LogSlice& slice, Keep keep, const Candidates& candidates) {
  const bool grows = candidates.grows_from() > 0;
  if (!slice_ || slice_->log().rows.reach != slice.log().rows.reach || keep_ != keep) {
    if (!grows) return false;
    clear();
    slice_ = slice;
    keep_ = keep;
  }
  if (coming_.size > 0 && candidates.longest() > coming_.size) {
    ready_ = std::exchange(coming_, {});
    ready_.episodes.sort_ignoring_counts(call);
  }
  if (grows && coming_.size != candidates.longest()) {
    coming_ = {};
    coming_.size = candidates.longest();
  }
  return true;
}

std::optional<KeptLists::Found> KeptLists::find(std::span<const Code> prefix) const {
  if (prefix.size() < ready_.size) return std::nullopt;
  const std::span<const Code> wanted = prefix.first(ready_.size);
  const PatternList& episodes = ready_.episodes;
  const size_t index = bisect<size_t>(0, episodes.size(), [&](size_t i) {
    return !std::ranges::lexicographical_compare(episodes[i].codes, wanted);
  });
  if (index == episodes.size() || !std::ranges::equal(episodes[index].codes, wanted))
    return std::nullopt;
  return Found{static_cast<uint32_t>(ready_.size), ready_.lists[episodes[index].count]};
}

size_t KeptLists::room(Call& call) const {
  const size_t bytes = call.room_for(workspace::kGpuKeptLevel);
  return (bytes - std::min(bytes, coming_.bytes)) / sizeof(Occurrence);
}

void KeptLists::add(std::span<const Code> episode, const OccurrenceList& list) {
  assert(episode.size() == coming_.size);
  coming_.episodes.add({episode, coming_.lists.size()});
  coming_.lists.push_back(list);
}

void KeptLists::hold(DeviceBuffer<Occurrence> memory) {
  coming_.bytes += memory.bytes();
  coming_.memory.push_back(std::move(memory));
}

}  // namespace pgp::gpu::episodes
