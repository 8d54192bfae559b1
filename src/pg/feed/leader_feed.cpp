#include "pg/feed/leader_feed.h"

#include "engine/jobs/feed.h"
#include "pg/scan/packing_node.h"

namespace pgp::pg {
namespace {

Buffer<Code> number_all(Call& call, const engine::FedValues& values, Interner& interner) {
  const bool by_value = interner.values().type().storage.by_value;
  std::string_view images(values.images.data(), values.images.size());
  Buffer<Code> numbers(values.words.size());
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (i % 4096 == 0) call.check();
    const uint64_t word = values.words[i];
    numbers[i] = by_value ? interner.add(word) : interner.add_image(images.substr(0, word));
    if (!by_value) images = images.substr(word);
  }
  return numbers;
}

}  // namespace

// A call that starts over must get the same rows, and takes them without a feed.
bool may_feed(SqlCall& call, const TableExpr& table) {
  return can_pack(table.plan()) && !table.is_volatile() && backend().engines.is_open_to_workers() &&
         call.jobs().is_first_attempt();
}

void take_in_feed(SqlCall& call, uint64_t rows, std::span<Interner* const> listed) {
  engine::CloseFeed::Result fed = call.jobs().run(engine::CloseFeed{});
  if (fed.rows != rows) {
    throw engine::StartOver(
        Error(ErrorCode::kEngineFailed, "a parallel worker could not pass its rows to the engine"));
  }
  if (rows == 0) return;
  engine::NumberFeed job;
  for (size_t i = 0; i < listed.size(); ++i) {
    job.numbers.push_back(number_all(call, std::exchange(fed.values.at(i), {}), *listed[i]));
  }
  call.jobs().run(job);
}

}  // namespace pgp::pg
