#include "engine/protocol/blob.h"

#include "engine/protocol/channel.h"

namespace pgp::engine {
namespace {

constexpr size_t kAlignment = 8;

// Copying less than this is quicker than mapping it.
constexpr size_t kLeastShared = 128 * kKiB;

void copy_checking(std::span<const std::byte> from, std::byte* to, FunctionRef<void()> check) {
  for (size_t done = 0; done < from.size(); done += kMiB) {
    check();
    std::copy_n(from.data() + done, std::min(kMiB, from.size() - done), to + done);
  }
}

}  // namespace

Blob::~Blob() {
  if (budget_) budget_->refund(shared_.bytes().size());
}

std::span<const std::byte> Blob::bytes() const {
  return shared_.bytes().empty() ? std::span<const std::byte>(private_) : shared_.bytes();
}

void Blob::share(FunctionRef<void()> check) {
  const size_t size = private_.size();
  if (size < kLeastShared) return;
  file_ = make_memory_file(size);
  shared_ = Mapping(file_, size, Mapping::Access::kWrite);
  if (std::shared_ptr<MemoryBudget> budget = BudgetScope::current()) {
    budget->charge(size);
    budget_ = std::move(budget);
  }
  copy_checking(private_, shared_.bytes().data(), check);
  private_ = {};
}

void Blob::save(Channel& channel) const {
  channel.put(static_cast<bool>(file_));
  if (!file_) return channel.put_array(bytes());
  channel.put(shared_.bytes().size());
  channel.write_descriptor(file_);
}

void Blob::load(Channel& channel) {
  if (!channel.next<bool>()) return channel.get(private_);
  const auto size = channel.next<size_t>();
  shared_ = Mapping(channel.read_descriptor(), size, Mapping::Access::kRead);
}

void BlobWriter::write(std::span<const std::byte> bytes) {
  const size_t padded = round_up(bytes.size(), kAlignment);
  std::byte* place = bytes_.extend(padded);
  std::fill(place + bytes.size(), place + padded, std::byte{0});
  copy_checking(bytes, place, check_);
}

void BlobMeter::write(std::span<const std::byte> bytes) {
  bytes_ += round_up(bytes.size(), kAlignment);
}

std::span<const std::byte> BlobReader::take(size_t count) {
  const size_t padded = round_up(count, kAlignment);
  require(padded <= rest_.size());
  return std::exchange(rest_, rest_.subspan(padded)).first(count);
}

}  // namespace pgp::engine
