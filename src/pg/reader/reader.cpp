#include "pg/reader/reader.h"

#include "engine/jobs/input_builder.h"
#include "engine/protocol/blob.h"

extern "C" {
#include "access/parallel.h"
}

namespace pgp::pg {

Reader::Reader(SqlCall& call, Roles roles)
    : call_(call), decoder_(Decoder::make(std::move(roles), &call)) {}

Decoded Reader::read(FunctionRef<uint64_t(RowSink)> run) { return finish(decode_all(run)); }

Decoded Reader::read(const TableExpr& table, bool lists_keys) {
  Dispatcher& jobs = call_.jobs();
  // A call that starts over must get the same rows, and takes them without a feed.
  if (!table.source().has_workers() || table.source().is_volatile() ||
      !backend().engines.is_open_to_workers() || !jobs.is_first_attempt()) {
    return read([&](RowSink sink) { return call_.read(table, sink); });
  }
  engine::OpenFeed open{decoder_->lists.size()};
  if (decoder_->decoded.slice.features) {
    open.expected_feature_rows = static_cast<size_t>(std::min(table.estimated_rows(), 1e12));
  }
  const std::string recipe = WorkerFeed::recipe(jobs.run(open), decoder_->roles);
  const uint64_t rows = decode_all([&](RowSink sink) { return call_.read(table, sink, recipe); });

  // The last slice gives back its slot of the link's ring, which the engine's answer may need.
  const size_t bytes = decoder_->slice_bytes;
  jobs.run(engine::AppendColumns{decoder_->take_slice()});
  after_slice(bytes);
  engine::CloseFeed close{.lists_keys = lists_keys};
  for (ValueNumbers& list : decoder_->lists) close.known_values.push_back(list.take_unsent());
  const engine::CloseFeed::Result fed = jobs.run(std::exchange(close, {}));
  if (decoder_->rows_read + fed.rows != rows) {
    throw engine::StartOver(
        Error(ErrorCode::kEngineFailed, "a parallel worker could not pass its rows to the engine"));
  }
  decoder_->decoded.unlisted_keys = fed.unlisted_keys;
  return finish(rows, fed.new_values);
}

uint64_t Reader::decode_all(FunctionRef<uint64_t(RowSink)> run) {
  return decoder_->read(run, call_.jobs().slice_bytes(), [this] { send_slice(); });
}

void Reader::send_slice() {
  engine::AppendColumns job{std::move(decoder_->decoded.slice)};
  call_.jobs().run(job);
  decoder_->decoded.slice = std::move(job.slice);
  after_slice(decoder_->slice_bytes);
  // The memory of a very long row is not kept for the next slices.
  if (decoder_->slice_bytes > 4 * engine::kSliceBytes) decoder_->take_slice();
  decoder_->clear_slice(call_.jobs().slice_memory());
}

Decoded Reader::finish(uint64_t rows, std::span<const engine::ValueImages> added) {
  call_.count_rows(0, decoder_->tally);
  decoder_->decoded.rows = rows - decoder_->tally.skipped();
  return decoder_->finish(added);
}

Decoded read_in_backend(SqlCall& call, const TableExpr& table, std::vector<ColumnRole> roles,
                        FunctionRef<bool(const Datum*, const bool*)> admits) {
  const auto decoder = Decoder::make(Roles::of(table, std::move(roles)), &call);
  call.read(table, [&](const Datum* values, const bool* nulls) {
    if (admits(values, nulls)) decoder->decode(values, nulls);
  });
  call.count_rows(0, decoder->tally);
  return decoder->finish({});
}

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
