# `make` fits the networks, generates their code, and runs each solver in both languages.
# `make FLAGS="-O2 -fopenmp"` or `-fopenacc` builds the parallel forms; `make clean` first.
BUILD ?= build
FLAGS ?= -O2
PYTHON ?= python3
ifeq ($(origin FC),default)
FC = gfortran
endif

SOLVERS = burgers reaction viscoelastic poisson
HERE := $(CURDIR)

all: $(foreach solver,$(SOLVERS),$(solver)-c $(solver)-fortran)

%-c: $(BUILD)/%/in_c
	cd $(<D) && ./in_c

%-fortran: $(BUILD)/%/in_fortran
	cd $(<D) && ./in_fortran

$(BUILD)/fitted: fit.py
	mkdir -p $(BUILD) && $(PYTHON) fit.py $(BUILD) && touch $@

$(BUILD)/poisson/dlq.json: OPTIONS = --weight-file
$(BUILD)/%/dlq.json: $(BUILD)/fitted
	$(PYTHON) -m dlq generate $(BUILD)/$*.onnx --out $(@D) --lang both --precision double $(OPTIONS) >/dev/null

$(BUILD)/%/in_c: %.c $(BUILD)/%/dlq.json
	$(CC) $(FLAGS) -I$(@D) $< $(@D)/$*.c -lm -o $@

$(BUILD)/%/in_fortran: %.f90 $(BUILD)/%/dlq.json
	cd $(@D) && $(FC) $(FLAGS) $*_model.f90 "$(HERE)/$<" -o in_fortran

clean:
	$(RM) $(foreach solver,$(SOLVERS),$(BUILD)/$(solver)/in_c $(BUILD)/$(solver)/in_fortran)

.PHONY: all clean
.SECONDARY:
