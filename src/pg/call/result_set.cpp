#include "pg/call/result_set.h"

#include <stdexcept>

#include "pg/base/guard.h"
#include "pg/call/buffered_result.h"

extern "C" {
#include "funcapi.h"
#include "utils/tuplestore.h"
}

namespace pgp::pg {

ResultSet::ResultSet(FunctionCallInfo fcinfo, Call& call)
    : call_(call),
      info_(reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)),
      buffer_(BufferedResult::of(fcinfo->flinfo)),
      used_columns_(buffer_ != nullptr ? buffer_->used() : UINT32_MAX) {
  guarded([&] {
    // A table of one column has no row type of its own.
    const bool is_scalar = get_func_rettype(fcinfo->flinfo->fn_oid) != RECORDOID;
    InitMaterializedSRF(fcinfo, is_scalar ? MAT_SRF_USE_EXPECTED_DESC : 0);
  });
}

void ResultSet::expect(uint64_t rows) {
  expected_ = rows;
  call_.begin_phase("writing the result");
}

void ResultSet::store(Datum* datums, bool* nulls) {
  guarded([&] { tuplestore_putvalues(info_->setResult, info_->setDesc, datums, nulls); });
}

void ResultSet::spill_buffer() {
  std::array<Datum, BufferedResult::kMostColumns> datums{};
  std::array<bool, BufferedResult::kMostColumns> nulls;
  nulls.fill(true);
  for (size_t row = 0; row < buffer_->size(); ++row) {
    if (row % 64 == 0) call_.check();
    buffer_->get(row, datums.data(), nulls.data());
    store(datums.data(), nulls.data());
  }
  std::exchange(buffer_, nullptr)->clear();
}

void ResultSet::add_row(Datum* datums, bool* nulls, int columns) {
  if (columns != info_->setDesc->natts) throw std::logic_error(kOtherVersion);
  if (buffer_ != nullptr && !buffer_->add(datums, nulls)) spill_buffer();
  if (buffer_ == nullptr) store(datums, nulls);
  if (++written_ % 64 == 0 && written_ <= expected_) {
    call_.set_progress(static_cast<double>(written_) / static_cast<double>(expected_));
  }
  if (written_ % 64 == 0 || INTERRUPTS_PENDING_CONDITION()) call_.check();
}

Datum text_datum(std::string_view text) {
  return guarded([&] {
    return PointerGetDatum(
        cstring_to_text_with_len(text.empty() ? "" : text.data(), static_cast<int>(text.size())));
  });
}

}  // namespace pgp::pg
