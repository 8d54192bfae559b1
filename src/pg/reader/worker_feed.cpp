#include "pg/reader/worker_feed.h"

#include "engine/jobs/input_builder.h"
#include "engine/protocol/blob.h"

extern "C" {
#include "access/parallel.h"
}

namespace pgp::pg {

std::string WorkerFeed::recipe(uint64_t ticket, const Roles& roles) {
  const auto no_check = [] {};
  engine::BlobWriter writer(no_check, kKiB);
  writer.put(ticket, roles);
  const Buffer<std::byte> bytes = writer.finish();
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

WorkerFeed::WorkerFeed(std::string_view recipe) : link_(backend().engines.acquire_if_running()) {
  if (link_) link_->set_listener(&listener_);
  const engine::Blob blob{Buffer<std::byte>(std::as_bytes(std::span(recipe)))};
  Roles roles;
  engine::BlobReader(blob).get(ticket_, roles);
  decoder_ = Decoder::make(std::move(roles), nullptr);
}

// The engine takes a few slices in while the next are decoded.
void WorkerFeed::send_slice(bool is_last) {
  constexpr unsigned kMostUnanswered = 4;
  engine::FeedColumns job{ticket_, static_cast<uint32_t>(ParallelWorkerNumber + 1),
                          std::exchange(rows_, 0)};
  for (ValueNumbers& list : decoder_->lists) job.new_values.push_back(list.end_slice());
  job.slice = std::move(decoder_->decoded.slice);
  const auto is_welcome = [&] {
    --unanswered_;
    return link_->receive<engine::FeedColumns>();
  };
  const WaitEvent waiting;
  try {
    link_->send(job);
    decoder_->decoded.slice = std::move(job.slice);
    const bool takes_more = ++unanswered_ < kMostUnanswered || is_welcome();
    if (takes_more && !is_last) return decoder_->clear_slice(link_->lend());
    while (unanswered_ > 0) is_welcome();
    decoder_->decoded.slice = {};
    PooledLink::give_back(std::move(link_));
  } catch (const std::exception&) {
    // The leader finds rows missing, and starts over.
    link_ = nullptr;
  }
}

}  // namespace pgp::pg
