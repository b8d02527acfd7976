# SPDX-License-Identifier: GPL-2.0-or-later
# Each tests/fuzz/NAME.c is a libFuzzer target; docs/fuzzing.md tells how to run them.
#
# Another .mk file may give a target more:
#   FUZZ_SRCS_NAME     sources, compiled for this target alone
#   FUZZ_FLAGS_NAME    compiler flags for those and for NAME.c, ahead of the project's
#   FUZZ_OPTIONS_NAME  libFuzzer options
#   FUZZ_RUNS_NAME     the number of inputs in fuzz-smoke
# It must set the first before this file is read, so its name must sort before this one's.

FUZZ_CC ?= clang-22
FUZZ_SECONDS ?= 900
FUZZ_TARGETS := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZERS ?= $(FUZZ_TARGETS)

FUZZ := $(BUILD)/fuzz
FUZZ_CFLAGS := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_COMPILE = mkdir -p $(@D) && $(FUZZ_CC) $(1) $(PROJECT_FLAGS) $(FUZZ_CFLAGS) \
               -Wno-missing-field-initializers $(FUZZ_COVERAGE) -MMD -MP -c -o $@ $<
FUZZ_COVERAGE = -fsanitize=fuzzer-no-link
# decode/symbols/watchdog.c would jump out of a sanitizer's report if that were in the program.
FUZZ_RUNTIME = -shared-libsan -u __asan_default_options \
               -Wl,-rpath,$(shell $(FUZZ_CC) -print-resource-dir)/lib/linux
FUZZ_SHIM := -Itests/shim -fno-strict-aliasing
FUZZ_OPTIONS_recording := -close_fd_mask=3
FUZZ_OPTIONS_guest := -max_len=256 -len_control=0
FUZZ_RUNS_unwind := 20000
FUZZ_RUNS_recording := 1000
FUZZ_LIMITS := -timeout=10 -rss_limit_mb=1024 -malloc_limit_mb=256

$(FUZZ)/obj/%.o: %.c
	$(call FUZZ_COMPILE,$(if $(filter hypervisor/% tests/%,$<),$(FUZZ_SHIM)))

# The builders of made-up inputs are not under test, and run faster without counters.
$(FUZZ)/obj/tests/support/%.o: FUZZ_COVERAGE =

$(FUZZ)/libfuzzed.a: $(patsubst %.c,$(FUZZ)/obj/%.o,$(SUPPORT_SRCS) $(AGENT_SRCS) $(DECODE_SRCS))
	$(RM) $@ && $(AR) qcs $@ $^

define fuzz_target
$(FUZZ)/obj/$(1)/%.o: %.c
	$$(call FUZZ_COMPILE,$$(FUZZ_FLAGS_$(1)) $$(FUZZ_SHIM))

$(FUZZ)/$(1): $(patsubst %.c,$(FUZZ)/obj/$(1)/%.o,tests/fuzz/$(1).c $(FUZZ_SRCS_$(1))) \
              $(FUZZ)/libfuzzed.a
	$$(FUZZ_CC) $$(FUZZ_CFLAGS) -fsanitize=fuzzer $$(FUZZ_RUNTIME) -o $$@ $$^ \
	    -Wl,--as-needed $$(BFD_LIBS) \
	    $$(call pkg_libs,$$(DECODE_PKGS) $$(AGENT_PKGS) $$(TEST_PKGS)) -lm
endef
$(foreach name,$(FUZZ_TARGETS),$(eval $(call fuzz_target,$(name))))

# $(call fuzz_run,CORPUS,OPTIONS). A target writes its seeds to $FUZZ_SEEDS as it starts. Without
# G_SLICE, GLib would hide its small blocks from ASan.
fuzz_run = mkdir -p $(1) $(FUZZ)/findings; \
    if FUZZ_SEEDS=$(1) G_SLICE=always-malloc G_DEBUG=fatal-criticals TMPDIR=/dev/shm \
        UBSAN_OPTIONS=print_stacktrace=1 $< $(FUZZ_LIMITS) $(FUZZ_OPTIONS_$*) $(2) \
        -artifact_prefix=$(FUZZ)/findings/$*- $(1) >$<.log 2>&1; \
    then echo "$*: $$(grep -a 'DONE  *cov' $<.log)"; \
    else tail -n 80 $<.log; exit 1; fi

.PHONY: setup-fuzz fuzzers fuzz fuzz-smoke

setup-fuzz:
	@./install-packages $(HOST_PACKAGES) tests/packages.txt tests/fuzz/packages.txt

fuzzers: $(addprefix $(FUZZ)/,$(FUZZERS))
fuzz: $(addprefix fuzz/,$(FUZZERS))
fuzz-smoke: $(addprefix fuzz-smoke/,$(FUZZERS))

fuzz/%: $(FUZZ)/%
	@$(call fuzz_run,$(FUZZ)/corpus/$*,-max_total_time=$(FUZZ_SECONDS))

fuzz-smoke/%: $(FUZZ)/%
	@$(RM) -r $(FUZZ)/smoke/$*
	@$(call fuzz_run,$(FUZZ)/smoke/$*,-seed=1 -reload=0 -runs=$(or $(FUZZ_RUNS_$*),2000))

-include $(shell find $(FUZZ)/obj -name '*.d' 2>/dev/null)
