#include "pg/index/scan_control.h"

#include <unordered_map>

namespace pgp::pg {
namespace {

// Never destroyed, since a query may end while the process exits.
std::unordered_map<const ScanKeyData*, ScanControl*>& controls() {
  static auto* const instance = new std::unordered_map<const ScanKeyData*, ScanControl*>;
  return *instance;
}

}  // namespace

ScanControl::ScanControl(const ScanKeyData* ordering_key) : key_(ordering_key) {
  if (key_ != nullptr) controls()[key_] = this;
}

ScanControl::~ScanControl() { controls().erase(key_); }

ScanControl* ScanControl::of(const ScanKeyData* ordering_key) {
  const auto found = controls().find(ordering_key);
  return found != controls().end() ? found->second : nullptr;
}

bool ScanControl::wants(const SortKey& key) const {
  if (key.kind == SortKey::Kind::kNan) return range.has_nan;
  if (key.kind == SortKey::Kind::kNull) return range.has_null;
  return key.is_error() || (key.distance >= range.low && key.distance <= range.high);
}

void ScanControl::draw_on_reserve(Allowance& spent) const {
  const double share =
      static_cast<double>(passed) / static_cast<double>(std::max<uint64_t>(returned, 1));
  const double due =
      spent.reserve * (expected_share < 1 ? std::min(share / expected_share, 1.0) : 1);
  spent.left += std::max(due - spent.granted, 0.0);
  spent.granted = std::max(due, spent.granted);
}

int ScanControl::rank_of(const SortKey& key) const {
  if (key.kind == SortKey::Kind::kNan) return placement.nans_first ? -1 : 1;
  if (key.kind == SortKey::Kind::kNull) return placement.nulls_first ? -2 : 2;
  return key.is_error() ? -3 : 0;
}

}  // namespace pgp::pg
