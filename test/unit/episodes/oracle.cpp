#include "oracle.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace pgp::episodes::oracle {
namespace {

auto moment_of(const Record& row) { return std::tuple(row.sequence, row.time, row.tiebreak); }
auto key_of(const Record& row) { return std::pair(moment_of(row), row.event); }

uint64_t distance(const Record& a, const Record& b) {
  return static_cast<uint64_t>(std::max(a.time, b.time)) -
         static_cast<uint64_t>(std::min(a.time, b.time));
}

bool ranks_higher(const Mined& a, const Mined& b) {
  return std::tuple(b.confidence, b.count, a.episode.size(), a.episode) <
         std::tuple(a.confidence, a.count, b.episode.size(), b.episode);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Mined& mined) {
  for (Code event : mined.episode) out << static_cast<char>('A' + event);
  return out << ':' << mined.count << '/' << mined.sequences << '/' << mined.confidence;
}

Oracle::Oracle(std::vector<Record> records, size_t types, const Counting& counting)
    : rows_(std::move(records)), types_(types), counting_(counting) {
  std::ranges::sort(rows_, {}, key_of);
  const auto equal = [](const Record& a, const Record& b) { return key_of(a) == key_of(b); };
  rows_.erase(std::unique(rows_.begin(), rows_.end(), equal), rows_.end());
}

bool Oracle::later(Row a, Row b) const { return moment_of(rows_[a]) > moment_of(rows_[b]); }

bool Oracle::may_follow(Row before, Row row) const {
  const Limits& limits = counting_.limits;
  const uint64_t gap = distance(rows_[before], rows_[row]);
  if (!later(row, before) || gap < limits.min_gap || gap > limits.max_gap) return false;
  for (Row other = before; limits.contiguous && other < row; ++other) {
    if (later(other, before) && later(row, other)) return false;
  }
  return true;
}

void Oracle::complete(const Episode& episode, Rows& rows, std::vector<Rows>& all) const {
  const size_t index = rows.size();
  if (index == episode.size()) {
    all.push_back(rows);
    return;
  }
  for (Row row = 0; row < rows_.size(); ++row) {
    if (rows_[row].event != episode[index]) continue;
    bool fits = index == 0 || !counting_.ordered || may_follow(rows.back(), row);
    for (size_t i = 0; i < index && fits; ++i) {
      const Record& other = rows_[rows[i]];
      fits = other.sequence == rows_[row].sequence &&
             (episode[i] != episode[index] || rows[i] < row) &&
             distance(other, rows_[row]) <= counting_.limits.max_span;
    }
    if (!fits) continue;
    rows.push_back(row);
    complete(episode, rows, all);
    rows.pop_back();
  }
}

std::vector<Oracle::Rows> Oracle::all_occurrences(const Episode& episode) const {
  std::vector<Rows> all;
  Rows rows;
  complete(episode, rows, all);
  return all;
}

std::vector<Oracle::Rows> Oracle::counted(const std::vector<Rows>& all) const {
  const auto first_of = [&](const Rows& rows) { return moment_of(rows_[std::ranges::min(rows)]); };
  const auto last_of = [&](const Rows& rows) { return moment_of(rows_[std::ranges::max(rows)]); };
  // Of the occurrences that end together, the one with the latest rows holds no other's window.
  std::map<decltype(moment_of(Record{})), Rows> by_end;
  for (const Rows& rows : all) {
    Rows& latest = by_end[last_of(rows)];
    latest = std::max(latest, rows);
  }
  std::vector<Rows> chosen;
  for (const auto& [end, rows] : by_end) {
    const auto start = first_of(rows);
    const auto rules_out = [&, last = end](const Rows& other) {
      switch (counting_.frequency) {
        case Frequency::kNonOverlapped:
          return last_of(other) >= start;
        case Frequency::kMinimal:
          return first_of(other) >= start && last_of(other) <= last;
        default:
          return std::get<0>(first_of(other)) == std::get<0>(start);
      }
    };
    if (std::ranges::none_of(chosen, rules_out)) chosen.push_back(rows);
  }
  return chosen;
}

Tally Oracle::count(const Episode& episode) const {
  const std::vector<Rows> all = all_occurrences(episode);
  std::set<Code> sequences;
  for (const Rows& rows : all) sequences.insert(rows_[rows[0]].sequence);
  return {static_cast<Row>(counted(all).size()), static_cast<Row>(sequences.size())};
}

std::vector<Row> Oracle::occurrences(const Episode& episode) const {
  Rows joined;
  for (const Rows& rows : counted(all_occurrences(episode))) {
    joined.insert(joined.end(), rows.begin(), rows.end());
  }
  return joined;
}

std::vector<Mined> Oracle::mine(const MiningRequest& request) const {
  std::vector<Mined> found;
  std::vector<Episode> episodes{{}};
  for (size_t next = 0; next < episodes.size(); ++next) {
    const Episode episode = episodes[next];
    for (Code event = 0; event < types_ && episode.size() < request.selection.max_size; ++event) {
      episodes.push_back(episode);
      episodes.back().push_back(event);
    }
    if (episode.size() < request.selection.min_size ||
        (!counting_.ordered && !std::ranges::is_sorted(episode)) ||
        (!request.repeats && std::set(episode.begin(), episode.end()).size() < episode.size()) ||
        request.starts_with.value_or(episode.front()) != episode.front() ||
        request.ends_with.value_or(episode.back()) != episode.back()) {
      continue;
    }
    const Tally tally = count(episode);
    if (tally.count >= request.thresholds.min_count.value_or(1)) {
      found.push_back({episode, tally.count, tally.sequences});
    }
  }
  std::ranges::sort(found, ranks_higher);
  found.resize(std::min<uint64_t>(found.size(), request.selection.top_k.value_or(UINT64_MAX)));
  return found;
}

double Oracle::confidence(const Episode& episode) const {
  const Episode antecedent(episode.begin(), episode.end() - 1);
  if (counting_.frequency == Frequency::kSequences) {
    return static_cast<double>(count(episode).count) / count(antecedent).count;
  }
  std::set<Row> ends;
  std::set<Row> continued;
  for (const Rows& rows : all_occurrences(antecedent)) ends.insert(rows.back());
  for (const Rows& rows : all_occurrences(episode)) continued.insert(rows[rows.size() - 2]);
  return static_cast<double>(continued.size()) / static_cast<double>(ends.size());
}

std::vector<Mined> Oracle::rules(MiningRequest request, double min_confidence) const {
  request.selection.min_size = 2;
  std::vector<Mined> found = mine(request);
  for (Mined& rule : found) rule.confidence = confidence(rule.episode);
  std::erase_if(found, [&](const Mined& rule) { return rule.confidence < min_confidence; });
  std::ranges::sort(found, ranks_higher);
  return found;
}

}  // namespace pgp::episodes::oracle
