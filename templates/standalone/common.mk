CFLAGS ?= -O2 -Wall -Wextra
FFLAGS ?= -O2 -Wall
ifeq ($(origin FC),default)
FC = gfortran
endif

# The source spells out every rounding. Contraction or fast math would change the bits.
EXACT = -std=c11 -ffp-contract=off -fno-math-errno
COMPILE = $(CC) $(CFLAGS) $(EXACT) $(NAMES) -fopenmp -D_GNU_SOURCE -Isupport
LIBRARIES = -fopenmp -lm -ldl

SOURCES := $prefix$.c $(shell find support -name '*.c')
HEADERS := $prefix$.h $(shell find support -name '*.h')
OBJECTS = $(SOURCES:%.c=objects/%.o) $(KERNELS)

simulate: objects/main.o lib$prefix$.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

example: objects/example.o lib$prefix$.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

example_fortran: $prefix$.f90 example.f90 lib$prefix$.a
	$(FC) $(FFLAGS) $(LDFLAGS) -Jobjects $^ $(LIBRARIES) -o $@

lib$prefix$.a: $(OBJECTS)
	@rm -f $@
	$(AR) rcs $@ $^

objects/%.o: %.c $(HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

clean:
	rm -f simulate example example_fortran lib$prefix$.a $(OBJECTS)
	rm -f objects/main.o objects/example.o objects/kernels.fatbin objects/support/maps.fatbin objects/*.mod

.PHONY: all clean
