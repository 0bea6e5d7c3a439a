# make                   builds ./simulate
# make example           builds a C program that calls the step; example_fortran is the same in Fortran
# make CC=clang          takes another compiler
# make ARCH=-mavx2       builds for other processors than this one

ARCH = $(if $(filter aarch64 arm64,$(shell uname -m)),-mcpu=native,-march=native)

# With many prefetches in a loop, gcc 13 can take minutes to order its instructions, to no gain.
UNORDERED = -fno-schedule-insns2 -Wno-ignored-optimization-argument

# The tables of kernels take the prefix too, so that a program can link several simulations.
NAMES = -Dwavesmith_stages=$prefix$_stages -Dwavesmith_maps=$prefix$_maps

all: simulate

# Vectors never leave this file, so how they would be passed without AVX does not matter.
objects/kernels.o: kernels.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(ARCH) $(UNORDERED) -Wno-psabi $(EXACT) $(NAMES) -c $< -o $@

KERNELS = objects/kernels.o
