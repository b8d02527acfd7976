# SPDX-License-Identifier: GPL-2.0-or-later
# The whole live patch, on the made-up host in xen/: for a fuzzer, and for unit tests.

HOST_SRCS := $(wildcard tests/fuzz/xen/*.c)
HOSTED_SRCS := $(filter-out %/built-in.c,$(wildcard hypervisor/*.c)) $(HOST_SRCS)
HOSTED_UNITS := tests/unit/limited-requests tests/unit/other-hardware
HOSTED_TESTS := tests/fuzz/control.c $(addsuffix .c,$(HOSTED_UNITS))
HOSTED := $(BUILD)/obj/hosted

# xen.h stands for all of Xen's headers, so these are empty.
HOSTED_HEADERS := $(addprefix $(HOSTED)/include/,$(sort $(shell \
    sed -n 's,^.include <\(\(xen\|asm\)/.*\)>,\1,p' hypervisor/*.[ch])))
HOSTED_FLAGS := -I$(HOSTED)/include -include tests/fuzz/xen/xen.h -fno-strict-aliasing

$(HOSTED_HEADERS):
	@mkdir -p $(@D) && touch $@

FUZZ_SRCS_control := $(HOSTED_SRCS)
FUZZ_FLAGS_control := $(HOSTED_FLAGS)
FUZZ_OPTIONS_control := -max_len=4096

$(patsubst %.c,$(BUILD)/fuzz/obj/control/%.o,$(HOSTED_SRCS) $(HOSTED_TESTS)): | $(HOSTED_HEADERS)
$(BUILD)/fuzz/obj/control/tests/fuzz/xen/%.o: FUZZ_COVERAGE =

$(HOSTED)/%.o: PROJECT_FLAGS := $(HOSTED_FLAGS) $(PROJECT_FLAGS)
$(HOSTED)/%.o: %.c | $(HOSTED_HEADERS)
	@mkdir -p $(@D)
	$(COMPILE)

$(addprefix $(BUILD)/,$(HOSTED_UNITS)): $(patsubst %.c,$(HOSTED)/%.o,$(HOSTED_SRCS))

HOSTED_USERS := $(call objects,$(HOSTED_TESTS)) $(addprefix tidy/,$(HOSTED_TESTS) $(HOST_SRCS))
$(HOSTED_USERS): PROJECT_FLAGS += $(HOSTED_FLAGS)
$(HOSTED_USERS): | $(HOSTED_HEADERS)

lint: $(addprefix tidy/,$(HOST_SRCS))
