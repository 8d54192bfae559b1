# The PGXS part of the Makefile.
ifeq ($(wildcard $(shell $(PG_CONFIG) --includedir-server 2>/dev/null)/postgres.h),)
$(error PostgreSQL's server headers were not found. Install them, set PG_CONFIG, or run "make demo")
endif

CMAKE_BUILD := $(BUILD)/cmake
OBJECTS := $(BUILD)/pg$(shell $(PG_CONFIG) --version | sed 's/[^0-9]*\([0-9]*\).*/\1/')
# The library sends jobs and runs none, so it links no kernels.
LIBRARIES := $(foreach layer,client simd core,$(CMAKE_BUILD)/libpgp_$(layer).a)

MODULE_big = pg_patterns
# Each folder is compiled as one file, so the local names of its files must differ.
SOURCES := $(sort $(wildcard src/pg/*/*.cpp src/pg/*/*/*.cpp))
OBJS := $(patsubst src/pg/%/,$(OBJECTS)/%/unity.o,$(sort $(dir $(SOURCES))))
MODULEDIR = extension
DATA = $(wildcard control/*.control control/upgrade/*.sql)
DATA_built = $(patsubst control/%.control,$(BUILD)/%--$(EXTVERSION).sql,$(wildcard control/*.control))
SHLIB_LINK = $(LIBRARIES) $(shell cat $(CMAKE_BUILD)/link_flags 2>/dev/null) -pthread -lstdc++ -lm \
  -Wl,--exclude-libs,ALL,--gc-sections $(SANITIZE_FLAGS)
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=pg_patterns --outputdir=$(BUILD)/regress --encoding=UTF8 --no-locale
EXTRA_CLEAN = $(BUILD) .linked

# LLVM bitcode is of no use for functions like these, and needs clang.
override with_llvm := no
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# A PostgreSQL from a package manager names the compiler and the C flags of its own build machine.
CC := $(if $(shell command -v $(firstword $(CC))),$(CC),cc)
CXX := $(if $(shell command -v $(firstword $(CXX))),$(CXX),c++)
override CFLAGS := -O2 -fPIC
SANITIZE_FLAGS := $(if $(SANITIZE),-g1 -fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
PGP_CXXFLAGS = -std=c++20 -O2 -fPIC -fvisibility=hidden -fno-strict-aliasing -fwrapv \
  -ffp-contract=off -Wall -Wextra -Wshadow -Wno-subobject-linkage $(if $(WERROR),-Werror) \
  $(SANITIZE_FLAGS) -D_GNU_SOURCE -Isrc -I. -isystem $(includedir_server) \
  -idirafter $(includedir) -idirafter cmake/compat
CMAKE_OPTIONS = -DPGP_NVCC=$(NVCC) '-DPGP_CUDA_ARCHS=$(CUDA_ARCHS)' -DPGP_SANITIZE=$(SANITIZE) \
  -DPGP_WERROR=$(if $(WERROR),ON,OFF) -DPGP_FAULTS=$(if $(FAULTS),ON,OFF) $(CMAKE_FLAGS)

# A file that changes only when its text does, so that other options rebuild what they affect.
remember = mkdir -p $(@D) && echo "$(1)" | cmp -s - $@ || echo "$(1)" >$@

$(OBJECTS)/options: FORCE
	@$(call remember,$(PGP_CXXFLAGS))

COMPILE = $(CMAKE_CXX_COMPILER_LAUNCHER) $(CXX) $(PGP_CXXFLAGS) -MMD -MP
PRECOMPILED := $(OBJECTS)/precompiled.h

$(PRECOMPILED).gch: src/pg/precompiled.h $(OBJECTS)/options
	@echo '#include "pg/precompiled.h"' >$(PRECOMPILED)
	@$(COMPILE) -MF $(PRECOMPILED).d -x c++-header -c $(PRECOMPILED) -o $@

$(OBJS:.o=.cpp): $(OBJECTS)/%/unity.cpp: FORCE
	@mkdir -p $(@D)
	@printf '#include "%s"\n' $(sort $(wildcard src/pg/$*/*.cpp)) >$@.new
	@cmp -s $@.new $@ || mv $@.new $@

$(OBJS): $(OBJECTS)/%/unity.o: $(OBJECTS)/%/unity.cpp $(PRECOMPILED).gch
	@echo "Building src/pg/$*"
	@$(COMPILE) -include $(PRECOMPILED) -fpch-preprocess -c $< -o $@

$(CMAKE_BUILD)/options: FORCE
	@$(call remember,$(CMAKE_OPTIONS))

$(CMAKE_BUILD)/configured: $(CMAKE_BUILD)/options CMakeLists.txt
	cmake -S . -B $(CMAKE_BUILD) -G 'Unix Makefiles' $(CMAKE_OPTIONS) -DCMAKE_TARGET_MESSAGES=OFF
	@touch $@

.PHONY: libraries unit-tests print-nvcc print-cxxflags FORCE
libraries: $(CMAKE_BUILD)/configured
	+@$(MAKE) -s -C $(CMAKE_BUILD) pg_patterns_engine

$(LIBRARIES): libraries ;

# The engine lies beside the library, which is how that finds it.
.PHONY: install-engine uninstall-engine
install: install-engine
install-engine: libraries installdirs
	$(INSTALL_PROGRAM) $(CMAKE_BUILD)/pg_patterns_engine '$(DESTDIR)$(pkglibdir)/'
uninstall: uninstall-engine
uninstall-engine:
	rm -f '$(DESTDIR)$(pkglibdir)/pg_patterns_engine'

# The one library at the top may come from any build folder.
.linked: FORCE
	@$(call remember,$(OBJECTS))

$(shlib): $(LIBRARIES) .linked

# An extension's install script is the files of its folder, in the order of their names.
$(DATA_built): $(BUILD)/%--$(EXTVERSION).sql: $(wildcard control/install/* control/install/*/*.sql)
	@mkdir -p $(@D)
	cat $(sort $(wildcard control/install/$*/*.sql)) >$@

# Each suite's program goes to $(CMAKE_BUILD)/test/unit. UNIT names one, such as match_test.
unit-tests: libraries
	@grep -q PGP_TESTS:BOOL=ON $(CMAKE_BUILD)/CMakeCache.txt || cmake $(CMAKE_BUILD) -DPGP_TESTS=ON
	+@$(MAKE) -s -C $(CMAKE_BUILD) $(or $(UNIT),unit_tests)

print-nvcc:
	@echo $(NVCC)

print-cxxflags:
	@echo $(PGP_CXXFLAGS)

-include $(OBJS:.o=.d) $(PRECOMPILED).d
