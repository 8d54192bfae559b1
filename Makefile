# PGXS builds src/pg and links it with the libraries that CMake builds from the rest.
#
#   PG_CONFIG    the PostgreSQL to build for
#   NVCC         the CUDA compiler; empty gives a CPU-only build
#   CUDA_ARCHS   compute capabilities, such as 90; empty builds all current ones
#   BUILD        where the build goes
#   WERROR=1     treats warnings as errors
#   FAULTS=1     lets tests inject failures
#   SANITIZE     a value for -fsanitize
PG_CONFIG ?= pg_config
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
BUILD ?= build
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" control/pg_patterns.control)
export PG_CONFIG NVCC CUDA_ARCHS BUILD WERROR FAULTS SANITIZE

# These install what they need first, so they cannot count on PGXS being there.
SCRIPTED := demo demo-cluster test stress bench lint dist deb
ifneq ($(filter $(SCRIPTED),$(MAKECMDGOALS)),)
.PHONY: $(SCRIPTED)
$(SCRIPTED):
	+@scripts/$@ $(ARGS)
else
include extension.mk
endif
