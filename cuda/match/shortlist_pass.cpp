#include "cuda/match/shortlist_pass.h"

namespace pgp::gpu::match {

ShortlistPass::ShortlistPass(Call& call, Buffer<RowNumber> queries,
                             DeviceBuffer<uint32_t> shortlists)
    : call_(call),
      queries_(std::move(queries)),
      shortlists_(std::move(shortlists)),
      collected_(lease_of(call).context()) {
  collected_.record(lease_of(call).compute());
}

// The number of listed rows is not known yet, so the expected number of them comes along with the
// header. The copies have their own stream, since the next pass may be queued already.
Buffer<uint32_t> ShortlistPass::download(size_t expected_rows) {
  Lease& lease = lease_of(call_);
  Buffer<uint32_t> words;
  const auto download_up_to = [&](size_t end) {
    const size_t begin = words.size();
    if (end <= begin) return;
    words.resize(end);
    lease.download(&words[begin], shortlists_.data() + begin, (end - begin) * sizeof(uint32_t),
                   lease.downloads());
  };
  const size_t first_row = ShortlistLayout::first_row(queries_.size());
  collected_.hold(lease.downloads());
  download_up_to(std::min(shortlists_.size(), first_row + expected_rows));
  download_up_to(first_row + words[0]);
  shortlists_ = {};
  return words;
}

Buffer<RowNumber> ShortlistPass::finish(Ranking& ranking) {
  const Rows& table = ranking.problem().table;
  const size_t count = queries_.size();
  const Buffer<uint32_t> words =
      download(count * (2 * std::min<size_t>(ranking.problem().most_neighbours(), 32)) + 4096);
  const auto* shortlists = reinterpret_cast<const Shortlist*>(&words[ShortlistLayout::kHeader]);
  const auto rows_of = [&](size_t i) {
    return std::span(words.data() + ShortlistLayout::first_row(count) + shortlists[i].first,
                     shortlists[i].count);
  };

  // A task ranks about this many rows: the lists of several queries, or a part of a long one.
  const size_t grain = ceil_div(65536, table.width + 64);
  const size_t average = ceil_div(words[0] + 1, count);
  const size_t queries_per_task = ceil_div(grain, average);
  const size_t parts = ceil_div(average, grain);
  call_.parallel_for(ceil_div(count, queries_per_task) * parts, [&](size_t task, unsigned thread) {
    const size_t begin = task / parts * queries_per_task;
    const size_t end = std::min(count, begin + queries_per_task);
    for (size_t i = begin; i < end; ++i) {
      if (i + 1 < end) {
        for (const RowNumber row : rows_of(i + 1).first(std::min(shortlists[i + 1].count, 16U)))
          table.prefetch(row);
      }
      const std::span rows = rows_of(i);
      const size_t first = rows.size() * (task % parts) / parts;
      const size_t last = rows.size() * (task % parts + 1) / parts;
      ranking.offer(queries_[i], rows.subspan(first, last - first), thread);
    }
  });

  Buffer<RowNumber> open;
  for (size_t i = 0; i < count; ++i) {
    if (!(ranking.radius(queries_[i]) <= shortlists[i].least_distance)) open.push_back(queries_[i]);
  }
  return open;
}

}  // namespace pgp::gpu::match
