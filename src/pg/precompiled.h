// The headers that most files under src/pg need, which extension.mk compiles once for all of them.
// Each file still includes what it uses, and clang-tidy, which runs without this one, checks that.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "pg/call/sql_call.h"
