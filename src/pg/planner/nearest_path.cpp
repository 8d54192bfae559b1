// Offers the planner our node (nearest_scan.h) for a table with a patterns index, if the query is
// ordered by one of the index's distances or has a radius in one.
//
// Opening the index has loaded this library before the planner makes any path. The planner's own
// paths through the index are dropped, since nothing would bound their time.
#include "pg/index/candidate_source.h"
#include "pg/index/costs.h"
#include "pg/index/method.h"
#include "pg/planner/index_conditions.h"
#include "pg/planner/nearest_scan.h"
#include "pg/query/planning.h"

extern "C" {
#include "access/detoast.h"
#include "access/sysattr.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
}

namespace pgp::pg {
namespace {

// Nobody knows how many rows lie within a radius. If they are many, the node finds out in time.
constexpr double kUsualMatches = 100;

// By which a pass and a few candidates may exceed the allowance.
constexpr double kMostOverdraft = 1.4;

bool is_patterns(const IndexOptInfo* index) {
  return reinterpret_cast<void*>(index->amcostestimate) ==
         reinterpret_cast<void*>(patterns_costestimate);
}

bool uses_patterns_index(const Path* path) {
  return IsA(path, IndexPath) && is_patterns(reinterpret_cast<const IndexPath*>(path)->indexinfo);
}

bool is_disabled(const Path* path) {
#if PG_VERSION_NUM >= 180000
  return path->disabled_nodes > 0;
#else
  return path->startup_cost >= disable_cost;
#endif
}

// Builds the path for one index and one distance.
class PathMaker {
 public:
  PathMaker(PlannerInfo* root, IndexOptInfo* index, OpExpr* distance)
      : root_(root),
        table_(index->rel),
        index_(index),
        distance_(distance),
        row_bytes_(index->pages * static_cast<double>(BLCKSZ) / std::max(index->tuples, 1.0)) {
    // After many deletes the pages tell nothing of the rows' width, but a constant pattern does.
    if (const auto* pattern = static_cast<Const*>(lsecond(distance->args));
        IsA(pattern, Const) && !pattern->constisnull) {
      row_bytes_ = std::min<double>(row_bytes_, toast_raw_datum_size(pattern->constvalue));
    }
    for (RestrictInfo* each : members_of<RestrictInfo>(table_->baserestrictinfo)) {
      const DistanceTerm term = distance_condition(index, as_node(each->clause));
      if (const auto* test = reinterpret_cast<NullTest*>(each->clause);
          IsA(test, NullTest) && test->nulltesttype == IS_NOT_NULL) {
        plan_.drops_nulls |= match_index_to_operand(as_node(test->arg), 0, index);
      }
      if (!equal(term.distance, distance)) {
        filters_ = lappend(filters_, each);
        continue;
      }
      has_radius_ |= term.is_radius;
      conditions_ = {list_concat(conditions_.operations, term.formula.operations),
                     list_concat(conditions_.operands, term.formula.operands)};
    }
    filtered_rows_ = clamp_row_est(table_->tuples * selectivity_of(filters_));
  }

  // `order` is null for a query that only has a radius.
  void offer(PathKey* order, const Placement& placement) {
    const bool is_for_function = order != nullptr && is_planning_for_function(root_);
    plan_.is_ordered = order != nullptr;
    plan_.placement = placement;
    plan_.wants_few = root_->tuple_fraction > 0;
    // A row that is locked or changed may be tested again without the scan.
    plan_.takes_distance_from_scan = plan_.is_ordered && root_->rowMarks == NIL;
    plan_.row_cost = fetch_cost() + 2 * miss_cost(1.0 + table_->pages + index_->pages) +
                     table_->baserestrictcost.per_tuple +
                     (conditions_.operands != NIL ? distance_cost(row_bytes_) : 0);

    List* clauses = index_conditions(root_, index_);
    List* applied = NIL;
    for (const IndexClause* clause : members_of<IndexClause>(clauses))
      applied = lappend(applied, clause->rinfo);
    const double candidates =
        clamp_row_est(std::min(index_->tuples, table_->tuples * selectivity_of(applied)));
    const bool has_other_filters = list_length(applied) < list_length(filters_);
    if (has_other_filters) plan_.expected_share = std::min(filtered_rows_ / candidates, 0.99);
    const double pass = pass_cost(index_->tuples, row_bytes_);
    const double per_candidate = candidate_cost(row_bytes_) + plan_.row_cost;
    // The planner often takes a filter for far narrower than it is. If it is right, the node loses
    // only its allowance.
    constexpr double kOptimism = 10;
    double total =
        pass + std::max(candidates / kOptimism, std::min(candidates, table_->rows)) * per_candidate;
    double startup = pass;
    if (has_radius_) {
      const bool ends_soon = plan_.is_ordered && plan_.wants_few;
      if (!ends_soon && known_share_in_range() * candidates > 0.1 * table_->tuples) return;
      total = pass + std::min(candidates, kUsualMatches) * per_candidate;
      // The node itself turns to the other path if that will soon find enough rows.
      if (!plan_.is_ordered) startup = 0;
    }

    List* children = list_of(index_path(clauses));
    double scale = 1;
    if (!is_for_function) {
      const Other other = best_other();
      if (other.path == nullptr || !set_allowance(other, pass, has_other_filters)) return;
      children = lappend(children, other_path(other.path));
      // The planner compares our figures with its own for the other path.
      scale = other.is_forced ? 1 : other.planned_cost / other.cost();
    }
    CustomPath* nearest =
        make_nearest_path(plan_, children, conditions_, limits(), &distance_->xpr);
    Path& path = nearest->path;
    path.parent = table_;
    path.pathtarget = table_->reltarget;
    path.rows = table_->rows;
    path.startup_cost = scale * startup;
    path.total_cost = scale * total;
    path.pathkeys = order != nullptr ? list_of(order) : NIL;
    members_of<Path>(children)[0]->startup_cost = path.startup_cost;
    members_of<Path>(children)[0]->total_cost = path.total_cost;
    if (is_for_function) {
      // Whether the scan is worth running is decided for each call. The joins above keep the paths
      // that start soon.
      table_->pathlist = table_->partial_pathlist = NIL;
      table_->consider_startup = true;
      root_->tuple_fraction = kFirstRows;
    }
    // Below a condition without columns, the planner would leave the tuple id out of a child.
    Relids& needs_tid = table_->attr_needed[SelfItemPointerAttributeNumber - table_->min_attr];
    if (root_->hasPseudoConstantQuals) needs_tid = bms_add_member(bms_copy(needs_tid), 0);
    add_path(table_, &path);
  }

 private:
  struct Other {
    double cost() const { return finding + measuring; }

    Path* path = nullptr;
    double finding = 0;  // as costs.h counts
    double measuring = 0;
    double planned_cost = HUGE_VAL;
    bool is_forced = false;  // a setting such as enable_seqscan asks for the index
  };

  double selectivity_of(List* conditions) const {
    return clauselist_selectivity(root_, conditions, static_cast<int>(table_->relid), JOIN_INNER,
                                  nullptr);
  }

  // The planner's price for another index assumes that the table's pages are on a disk.
  double cached_cost(Path* path) const {
    ::Cost unused = 0;
    Selectivity share = 1;
    if (IsA(path, IndexPath)) share = castNode(IndexPath, path)->indexselectivity;
    if (IsA(path, BitmapHeapPath))
      cost_bitmap_tree_node(castNode(BitmapHeapPath, path)->bitmapqual, &unused, &share);
    const double fetching =
        table_->baserestrictcost.startup +
        share * table_->tuples * (fetch_cost() / 2 + table_->baserestrictcost.per_tuple);
    const double planned = std::fmod(path->total_cost, disable_cost);
    return path->pathtype == T_SeqScan ? planned : std::min(planned, fetching);
  }

  Other best_other() const {
    const double measuring = filtered_rows_ * (distance_cost(row_bytes_) +
                                               (plan_.is_ordered ? 4 * cpu_operator_cost : 0));
    const auto is_plain = [](const Path* path) {
      const bool is_known =
          path->pathtype == T_SeqScan || IsA(path, BitmapHeapPath) || IsA(path, TidPath) ||
          IsA(path, TidRangePath) ||
          (IsA(path, IndexPath) && reinterpret_cast<const IndexPath*>(path)->indexorderbys == NIL);
      return is_known && path->param_info == nullptr;
    };
    Other best;
    // The lists are sorted by cost.
    const auto serial = std::ranges::find_if(members_of<Path>(table_->pathlist), is_plain);
    if (serial == members_of<Path>(table_->pathlist).end()) return best;
    best = {*serial, cached_cost(*serial), measuring, (*serial)->total_cost, is_disabled(*serial)};
    Path* part =
        table_->partial_pathlist != NIL ? members_of<Path>(table_->partial_pathlist)[0] : nullptr;
    if (part != nullptr && is_plain(part) && !is_disabled(part) &&
        is_parallel_safe(root_, as_node(distance_))) {
      const double processes = std::min<double>(part->parallel_workers + 1, available_cores());
      const double finding =
          part->pathtype == (*serial)->pathtype ? best.finding : cached_cost(part);
      best.planned_cost = std::min(best.planned_cost, parallel_setup_cost + part->total_cost);
      const Other shared{part, 2 * parallel_setup_cost + finding / processes, measuring / processes,
                         best.planned_cost};
      if (shared.cost() < best.cost()) best = shared;
    }
    return best;
  }

  // Returns false if the index cannot win, or might lose by too much.
  bool set_allowance(const Other& other, double pass, bool has_other_filters) {
    // The partitions of a table share what a query may lose. Both children set up a subplan's hash
    // table.
    const double scans = table_->reloptkind == RELOPT_BASEREL ? 1 : root_->simple_rel_array_size;
    const double lost_anyway = pass + table_->baserestrictcost.startup;
    const double least = 64 * (candidate_cost(row_bytes_) + plan_.row_cost);
    const Allowance full = allowance_beside(other.finding, other.measuring, scans);
    plan_.first_allowance = {full.other_cost, std::max(full.left - lost_anyway, least),
                             full.reserve};
    plan_.rescan_allowance =
        std::max(allowance_beside(other.finding, 0, HUGE_VAL).left - pass, least);
    // Without a filter that only the table can apply, a search hardly ever gives up.
    const bool may_lose_much =
        has_other_filters && lost_anyway + least > kMostOverdraft * (full.left + full.reserve);
    return other.is_forced || (pass + least / 4 < other.cost() && !may_lose_much);
  }

  // 0 unless the pattern and the radius are constants. A wide radius is best left to the planner's
  // own paths, which can aggregate in parallel.
  double known_share_in_range() const {
    List* values = NIL;
    for (Node* operand :
         members_of(lappend(list_copy(conditions_.operands), lsecond(distance_->args)))) {
      if (!IsA(operand, Const) || castNode(Const, operand)->constisnull) return 0;
      values = lappend(values, operand);
    }
    const auto value_at = [&](int i) { return members_of<Const>(values)[i]->constvalue; };
    ScanKeyData key;
    ScanKeyEntryInitialize(
        &key, SK_ORDER_BY, 1,
        static_cast<StrategyNumber>(strategy_of(distance_->opno, index_->opfamily[0])), InvalidOid,
        InvalidOid, get_opcode(distance_->opno), value_at(list_length(values) - 1));
    if (key.sk_strategy == static_cast<StrategyNumber>(Strategy::kPatternMatch) ||
        index_->hypothetical)
      return 0;
    Relation relation = index_open(index_->indexoid, AccessShareLock);
    double share = 0;
    entry_point([&] {
      RowReader reader(relation);
      Ordering ordering(reader.features(), &key);
      ScanControl control;
      control.range = range_of(conditions_.operations,
                               [&](int i) { return std::optional(DatumGetFloat8(value_at(i))); });
      share = share_in_range(reader, ordering, control);
    });
    index_close(relation, NoLock);
    return share;
  }

  static int strategy_of(Oid distance, Oid family) {
    int strategy = 0;
    Oid type = InvalidOid;
    get_op_opfamily_properties(distance, family, true, &strategy, &type, &type);
    return strategy;
  }

  // The needed columns, the tuple id and, if it is not null, `last`.
  PathTarget* target_with(Expr* last) const {
    PathTarget* target = copy_pathtarget(table_->reltarget);
    target->sortgrouprefs = nullptr;
    add_column_to_pathtarget(target,
                             &makeVar(static_cast<int>(table_->relid),
                                      SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0)
                                  ->xpr,
                             0);
    if (last != nullptr) add_column_to_pathtarget(target, last, 0);
    return target;
  }

  Path* index_path(List* clauses) const {
    IndexPath* scan = makeNode(IndexPath);
    scan->path.pathtype = T_IndexScan;
    scan->path.parent = table_;
    scan->path.pathtarget = target_with(
        plan_.is_ordered && !plan_.takes_distance_from_scan ? &distance_->xpr : nullptr);
    scan->path.rows = table_->rows;
    scan->indexinfo = index_;
    scan->indexclauses = clauses;
    scan->indexorderbys = list_of(distance_);
    scan->indexorderbycols = lappend_int(NIL, 0);
    scan->indexscandir = ForwardScanDirection;
    // The planner takes the scan's sort operator from its key.
    PathKey* key = makeNode(PathKey);
    key->pk_opfamily = get_op_opfamily_sortfamily(distance_->opno, index_->opfamily[0]);
#if PG_VERSION_NUM >= 180000
    key->pk_cmptype = COMPARE_LT;
#else
    key->pk_strategy = BTLessStrategyNumber;
#endif
    scan->path.pathkeys = list_of(key);
    return &scan->path;
  }

  Path* other_path(Path* other) const {
    // add_path() frees the paths that ours beats.
    const size_t size = IsA(other, IndexPath)        ? sizeof(IndexPath)
                        : IsA(other, BitmapHeapPath) ? sizeof(BitmapHeapPath)
                        : IsA(other, Path)           ? sizeof(Path)
                                                     : sizeof(TidPath);
    auto* scan = static_cast<Path*>(std::memcpy(palloc(size), other, size));
    if (scan->pathtype == T_IndexOnlyScan) scan->pathtype = T_IndexScan;
    // Sorting the negation downwards puts NaN first.
    Expr* key = plan_.placement.nans_first
                    ? &makeFuncExpr(F_FLOAT8UM, FLOAT8OID, list_of(distance_), InvalidOid,
                                    InvalidOid, COERCE_EXPLICIT_CALL)
                           ->xpr
                    : &distance_->xpr;
    scan->pathtarget = target_with(plan_.is_ordered ? key : nullptr);
    if (scan->parallel_workers == 0) return scan;
    return &create_gather_path(root_, table_, scan, scan->pathtarget, nullptr, &table_->rows)->path;
  }

  // LIMIT and OFFSET, if they count this table's rows.
  List* limits() const {
    const Query& query = *root_->parse;
    if (query.limitCount == nullptr || query.hasAggs || query.groupClause != NIL ||
        query.distinctClause != NIL || query.hasWindowFuncs ||
        bms_membership(root_->all_baserels) != BMS_SINGLETON) {
      return NIL;
    }
    List* both = query.limitOffset != nullptr ? list_of(query.limitCount, query.limitOffset)
                                              : list_of(query.limitCount);
    return is_fixed_for_scan(as_node(both)) && !contain_subplans(as_node(both)) ? both : NIL;
  }

  PlannerInfo* root_;
  RelOptInfo* table_;
  IndexOptInfo* index_;
  OpExpr* distance_;
  double row_bytes_;
  NearestPlan plan_;
  Formula conditions_;
  bool has_radius_ = false;
  List* filters_ = NIL;  // the other conditions
  double filtered_rows_ = 0;
};

// Returns the distance that the query is ordered by, if any.
const OpExpr* offer_ordered(PlannerInfo* root, IndexOptInfo* index) {
  if (root->query_pathkeys == NIL) return nullptr;
  PathKey* order = linitial_node(PathKey, root->query_pathkeys);
  if (order->pk_eclass->ec_has_volatile) return nullptr;
  const EquivalenceMember* key = find_computable_ec_member(
      root, order->pk_eclass, index->rel->reltarget->exprs, index->rel->relids, false);
  const DistanceTerm term =
      key != nullptr ? distance_term(index, as_node(key->em_expr)) : DistanceTerm{};
#if PG_VERSION_NUM >= 180000
  const bool ascends = order->pk_cmptype == COMPARE_LT;
#else
  const bool ascends = order->pk_strategy == BTLessStrategyNumber;
#endif
  if (term.distance == nullptr || ascends != term.rises ||
      order->pk_opfamily != get_op_opfamily_sortfamily(term.distance->opno, index->opfamily[0])) {
    return nullptr;
  }
  PathMaker(root, index, term.distance).offer(order, {!ascends, order->pk_nulls_first});
  return term.distance;
}

// An ordered path has its own distance's radius already.
void offer_radius(PlannerInfo* root, IndexOptInfo* index, const OpExpr* ordered_by) {
  for (const RestrictInfo* each : members_of<RestrictInfo>(index->rel->baserestrictinfo)) {
    const DistanceTerm term = distance_condition(index, as_node(each->clause));
    if (term.is_radius && !equal(term.distance, ordered_by))
      return PathMaker(root, index, term.distance).offer(nullptr, {});
  }
}

set_rel_pathlist_hook_type next_paths_hook = nullptr;

void add_nearest_paths(PlannerInfo* root, RelOptInfo* table, Index number, RangeTblEntry* entry) {
  if (next_paths_hook != nullptr) next_paths_hook(root, table, number, entry);
  if (entry->inh || std::ranges::none_of(members_of<IndexOptInfo>(table->indexlist), is_patterns))
    return;
  List* others = NIL;
  for (Path* path : members_of<Path>(table->pathlist)) {
    if (!uses_patterns_index(path)) others = lappend(others, path);
  }
  if (others != NIL) table->pathlist = others;
  if (!enable_indexscan || entry->tablesample != nullptr || !bms_is_empty(table->lateral_relids) ||
      IS_DUMMY_REL(table))
    return;
  for (IndexOptInfo* index : members_of<IndexOptInfo>(table->indexlist)) {
    if (!is_patterns(index) || (index->indpred != NIL && !index->predOK)) continue;
    offer_radius(root, index, offer_ordered(root, index));
  }
}

}  // namespace

void register_nearest_paths() {
  next_paths_hook = std::exchange(set_rel_pathlist_hook, add_nearest_paths);
}

}  // namespace pgp::pg
