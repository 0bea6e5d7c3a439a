# make                   builds ./simulate, for this machine's first GPU
# make example           builds a C program that calls the step; example_fortran is the same in Fortran
# make ARCH=sm_90        builds for a named GPU; where none is found, it is sm_75 and later

NVCC ?= $(or $(shell command -v nvcc),$(or $(CUDA_HOME),/usr/local/cuda)/bin/nvcc)
ARCH := $(or $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | \
                     sed -n '1s/^\([0-9][0-9]*\)\.\([0-9]\)$$/sm_\1\2/p'),sm_75)

all: simulate

# support/engine.c takes these in whole, and hands them to the driver.
objects/%.fatbin: %.cu
	@mkdir -p $(@D)
	$(NVCC) $(NVCCFLAGS) -arch=$(ARCH) -std=c++17 --fmad=false --ftz=true -fatbin $< -o $@

objects/support/engine.o: objects/kernels.fatbin objects/support/maps.fatbin
