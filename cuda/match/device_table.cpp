#include "cuda/match/device_table.h"

#include <algorithm>
#include <cassert>

namespace pgp::gpu::match {
namespace {

std::span<const std::byte> values_of(const Rows& rows) {
  return {static_cast<const std::byte*>(rows.values), rows.count * rows.value_bytes()};
}

std::span<const Code> codes_of(const Rows& rows) {
  return {rows.codes, rows.count * rows.nominals};
}

Rows moved_to(Rows rows, const void* values, const Code* codes) {
  rows.values = values;
  rows.codes = codes;
  rows.ids = nullptr;
  rows.outcomes = nullptr;
  return rows;
}

}  // namespace

DeviceRows::DeviceRows(Call& call, const Rows& rows) : GpuCopy(call) { upload(call, rows); }

DeviceRows::DeviceRows(Call& call, const Rows& rows, std::span<const RowNumber> chosen)
    : GpuCopy(call) {
  assert(!chosen.empty() && std::ranges::is_sorted(chosen));
  if (chosen.back() - chosen.front() + 1 == chosen.size()) {
    upload(call, rows.part(chosen.front(), chosen.back() + 1));
    return;
  }
  Buffer<std::byte> values;
  Buffer<Code> codes;
  for (const RowNumber row : chosen) {
    call.check();
    values.append(values_of(rows.part(row, row + 1)));
    codes.append(codes_of(rows.part(row, row + 1)));
  }
  upload(call, moved_to(rows.part(0, chosen.size()), values.data(), codes.data()));
}

void DeviceRows::upload(Call& call, const Rows& rows) {
  values_ = {call, values_of(rows)};
  codes_ = {call, codes_of(rows)};
  rows_ = moved_to(rows, values_.data(), codes_.data());
}

DeviceTable::DeviceTable(Call& call, const Rows& table, const Input* input) {
  const size_t row_bytes = std::max<size_t>(table.row_bytes(), 1);
  if (input != nullptr) {
    resident_ = find_or_upload<DeviceRows>(call, input->derived(), {}, [&] {
      const bool fits = table.count * row_bytes <= call.available_for(workspace::kResidentCopy);
      return fits ? std::make_shared<DeviceRows>(call, table) : nullptr;
    });
  }
  const size_t slice_bytes = resident_ ? call.slice_bytes(SIZE_MAX)
                                       : std::min(call.slice_bytes(64 * kMiB),
                                                  call.available_for(workspace::kGpuRowSlice));
  most_slice_rows_ = std::max<size_t>(slice_bytes / row_bytes, 1);
  if (!resident_) ring_.emplace(call, most_slice_rows_ * row_bytes + 2 * SliceRing::kAlignment);
}

Rows DeviceTable::fetch(const Rows& table, size_t begin, size_t end) {
  if (resident_) return resident_->rows().part(begin, end);
  const Rows slice = table.part(begin, end);
  ring_->next();
  const void* values = ring_->add(values_of(slice));
  return moved_to(slice, values, slice.nominals > 0 ? ring_->add(codes_of(slice)) : nullptr);
}

}  // namespace pgp::gpu::match
