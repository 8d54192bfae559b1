// What PostgreSQL needs to run one of our plan nodes.
#pragma once

#include "pg/base/nodes.h"

namespace pgp::pg {

// `State` begins with a CustomScanState and starts as zeros. It has a constant kName, and the
// members begin(), next(), end() and rescan(), and perhaps explain().
template <class State>
class CustomNode {
 public:
  static CustomScan* make_plan() {
    CustomScan* plan = makeNode(CustomScan);
    plan->methods = &kMethods;
    return plan;
  }
  // So that parallel workers can find the node by its name.
  static void register_name() { RegisterCustomScanMethods(&kMethods); }

 private:
  static State& of(CustomScanState* node) { return *reinterpret_cast<State*>(node); }

  static Node* make_state(CustomScan* /*plan*/) {
    static CustomExecMethods methods{};
    methods.CustomName = State::kName;
    methods.BeginCustomScan = [](auto* node, EState*, int flags) { of(node).begin(flags); };
    methods.ExecCustomScan = [](auto* node) { return of(node).next(); };
    methods.EndCustomScan = [](auto* node) { of(node).end(); };
    methods.ReScanCustomScan = [](auto* node) { of(node).rescan(); };
    if constexpr (requires { &State::explain; }) {
      methods.ExplainCustomScan = [](auto* node, List* outer, auto* output) {
        of(node).explain(outer, output);
      };
    }
    auto* state = static_cast<CustomScanState*>(palloc0(sizeof(State)));
    NodeSetTag(state, T_CustomScanState);
    state->methods = &methods;
    return as_node(state);
  }

  static constexpr CustomScanMethods kMethods{State::kName, make_state};
};

}  // namespace pgp::pg
