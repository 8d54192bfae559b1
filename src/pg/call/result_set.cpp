#include "pg/call/result_set.h"

#include <stdexcept>
#include <unordered_map>

#include "core/memory/page_toucher.h"
#include "pg/base/guard.h"
#include "pg/engine/backend.h"

extern "C" {
#include "funcapi.h"
#include "utils/tuplestore.h"
}

namespace pgp::pg {
namespace {

struct Registry {
  std::unordered_map<const FmgrInfo*, BufferedResult*> by_function;
  std::shared_ptr<MemoryBudget> budget;
};

Registry& registry() {
  // Never destroyed, since a query may end while the process exits.
  static auto* const instance = new Registry;
  return *instance;
}

template <class T>
bool has_capacity(const Buffer<T>& buffer, size_t more) {
  return more <= buffer.bytes() / sizeof(T) - buffer.size();
}

}  // namespace

BufferedResult::BufferedResult(const FmgrInfo* function, TupleDesc row, ColumnSet used)
    : function_(function), used_(used) {
  for (int i = 0; i < row->natts; ++i) {
    const auto* column = TupleDescAttr(row, i);
    if ((used >> i & 1) != 0) columns_.push_back({i, {column->attlen, column->attbyval}});
  }
  registry().by_function[function] = this;
}

BufferedResult::~BufferedResult() { registry().by_function.erase(function_); }

BufferedResult* BufferedResult::of(const FmgrInfo* function) {
  const auto found = registry().by_function.find(function);
  return found != registry().by_function.end() ? found->second : nullptr;
}

bool BufferedResult::grow(size_t heap_bytes) {
  const std::shared_ptr<MemoryBudget>& all = backend().resources.host_memory;
  std::shared_ptr<MemoryBudget>& budget = registry().budget;
  if (!budget) budget = std::make_shared<MemoryBudget>(all);
  budget->set_limit(all->limit() / 4);
  // The margin covers what both buffers may grow by.
  if (budget->unused() / 2 < heap_bytes + 4 * kHugePage) return false;
  const BudgetScope charged(budget);
  const auto reserve = [](auto& buffer, size_t more) {
    buffer.resize(buffer.extend(std::max<size_t>(more, buffer.empty() ? 128 : 0)) - buffer.data());
  };
  reserve(words_, 1 + columns_.size());
  reserve(heap_, heap_bytes);
  return true;
}

bool BufferedResult::add(const Datum* values, const bool* nulls) {
  if (!columns_.empty()) {
    size_t heap_bytes = 0;
    for (const auto& [index, storage] : columns_) {
      if (storage.by_value || nulls[index]) continue;
      heap_bytes += MAXALIGN(VARHDRSZ + storage.image_of(values[index]).size());
    }
    const bool fits = has_capacity(words_, 1 + columns_.size()) && has_capacity(heap_, heap_bytes);
    if (!fits && !grow(heap_bytes)) return false;
    Datum* word = words_.extend(1 + columns_.size());
    Datum& null_columns = *word = 0;
    for (const auto& [index, storage] : columns_) {
      null_columns |= Datum{nulls[index]} << index;
      *++word = storage.by_value || nulls[index]
                    ? values[index]
                    : storage.append_image(heap_, storage.image_of(values[index]));
    }
  }
  ++rows_;
  return true;
}

void BufferedResult::get(size_t row, Datum* values, bool* nulls) const {
  if (columns_.empty()) return;
  const Datum* word = &words_[row * (1 + columns_.size())];
  const Datum null_columns = *word;
  for (const auto& [index, storage] : columns_) {
    nulls[index] = (null_columns >> index & 1) != 0;
    values[index] = *++word + (storage.by_value ? 0 : PointerGetDatum(heap_.data()));
  }
}

void BufferedResult::clear() {
  rows_ = 0;
  words_ = {};
  heap_ = {};
}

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
