prefix ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g

# Tests find the programs by these.
export BUILD
export DOMPROF := $(BUILD)/domprof

DECODE_PKGS := glib-2.0 popt libzstd libxxhash json-c libelf libdw
AGENT_PKGS := xencontrol xencall xenforeignmemory xenstore libbpf libseccomp uuid
TEST_PKGS := cmocka

pkg_cflags = $(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags $(1)))
pkg_libs = $(shell pkg-config --libs $(1)) -liberty

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wstrict-prototypes \
            -Wmissing-prototypes -Wwrite-strings $(if $(WERROR),-Werror)
PROJECT_FLAGS := -std=gnu23 -D_GNU_SOURCE -I. -Iinclude -ftree-vectorize $(WARNINGS) \
                 $(call pkg_cflags,$(DECODE_PKGS))
GCC_RELEASE := $(firstword $(subst ., ,$(shell $(CC) -dumpversion 2>/dev/null)) 0)
GCC := $(shell [ $(GCC_RELEASE) -ge 16 ] && echo '$(CC)')
# Structures are hashed, compared and written as bytes, so their padding must be zero.
COMPILE = $(or $(GCC),$(error domprof needs GCC 16 or later, and $(CC) is not; name one with CC=)) \
          -fzero-init-padding-bits=all $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed,--build-id -o $@ $^

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
DECODE_SRCS := $(filter-out decode/cli/main.c decode/push/%,$(wildcard decode/*/*.c))
AGENT_SRCS := $(filter-out agent/main.c,$(wildcard agent/*.c agent/*/*.c))
# The sampler's portable files run in the unit tests too, against tests/shim.
SUPPORT_SRCS := $(wildcard tests/support/*.c) \
                $(addprefix hypervisor/,ibs.c pace.c ring.c stacks.c task.c throttle.c walk.c)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
BENCHMARKS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/*.c))
WORKLOADS := $(patsubst tests/lab/workloads/%,$(BUILD)/lab-files/%, \
                        $(basename $(wildcard tests/lab/workloads/*)))
SCENARIOS := $(patsubst tests/lab/scenarios/%,$(BUILD)/lab-files/%,$(wildcard tests/lab/scenarios/*))
LIBRARIES := $(BUILD)/libsupport.a $(BUILD)/libagent.a $(BUILD)/libdecode.a

.PHONY: all programs lab-files setup setup-tests test check demo bench lint install uninstall clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/domprof $(BUILD)/domprof-agent

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE)

$(BUILD)/obj/hypervisor/%.o $(BUILD)/obj/tests/%.o: PROJECT_FLAGS += -Itests/shim -fno-strict-aliasing

$(BUILD)/libdecode.a: $(call objects,$(DECODE_SRCS))
$(BUILD)/libagent.a: $(call objects,$(AGENT_SRCS))
$(BUILD)/libsupport.a: $(call objects,$(SUPPORT_SRCS))
$(LIBRARIES):
	@mkdir -p $(@D)
	$(RM) $@ && $(AR) rcs $@ $^

# binutils' shared libraries are slow to load, and change their name with each release. They must
# all come from one folder, and a compiler's own binutils may bring another libsframe.
BFD_LIBS = $(addprefix $(dir $(shell $(CC) -print-file-name=libbfd.a)), \
                       libopcodes.a libbfd.a libsframe.a) -lz

$(BUILD)/domprof: $(call objects,decode/cli/main.c) $(BUILD)/libdecode.a
	$(LINK) $(BFD_LIBS) $(call pkg_libs,$(DECODE_PKGS)) -lm

$(BUILD)/domprof-agent: $(call objects,agent/main.c) $(BUILD)/libagent.a $(BUILD)/libdecode.a
	$(LINK) $(call pkg_libs,$(DECODE_PKGS) $(AGENT_PKGS)) -lm

$(UNIT_TESTS) $(BENCHMARKS): $(BUILD)/%: $(BUILD)/obj/%.o $(LIBRARIES)
	@mkdir -p $(@D)
	$(LINK) $(call pkg_libs,$(DECODE_PKGS) $(AGENT_PKGS) $(TEST_PKGS)) -lm

$(BUILD)/lab-files/%: $(BUILD)/obj/tests/lab/workloads/%.o $(LIBRARIES)
	@mkdir -p $(@D)
	$(LINK) $(call pkg_libs,$(DECODE_PKGS) $(AGENT_PKGS)) -lm

$(BUILD)/lab-files/%: tests/lab/workloads/%.S tests/lab/pvh-entry.inc
	@mkdir -p $(@D)
	$(CC) -m32 -nostdlib -static -Wl,-Ttext-segment=0x200000,--build-id=none -o $@ $<

$(BUILD)/lab-files/%: tests/lab/scenarios/%
	@mkdir -p $(@D)
	cp $< $@

# These stand for a Debian guest's own programs. Its compiler and these flags are part of what the
# tests show.
GUEST_CC = mkdir -p $(@D) && gcc-12 -std=gnu11 $(WARNINGS) -O2 -fomit-frame-pointer -o $@ $<
GUEST_PROGRAMS := $(addprefix $(BUILD)/guest-files/,tree tree32 calls calls-static steady)

$(BUILD)/guest-files/%: tests/lab/programs/%.c
	$(GUEST_CC)

$(BUILD)/guest-files/%32: tests/lab/programs/%.c
	$(GUEST_CC) -m32 -static

$(BUILD)/guest-files/%-static: tests/lab/programs/%.c
	$(GUEST_CC) -static

lab-files: all $(WORKLOADS) $(SCENARIOS) $(GUEST_PROGRAMS)

programs: lab-files $(UNIT_TESTS) $(BENCHMARKS)

HOST_PACKAGES := packages.txt hypervisor/packages.txt

setup:
	@./install-packages $(HOST_PACKAGES)

setup-tests:
	@./install-packages $(HOST_PACKAGES) tests/packages.txt tests/lab/packages.txt \
	    tests/browser/packages.txt

# These two start make again, because pkg-config must see what has just been installed.
test: setup-tests
	@$(MAKE) -s -j$(shell nproc) programs
	tests/run $(UNIT_TESTS) tests/oracle tests/payload tests/packaging tests/browser tests/lab

demo: setup-tests
	@$(MAKE) -s -j$(shell nproc) lab-files
	@tests/lab/run --files $(BUILD)/lab-files --out $(BUILD)/demo \
	    --guest name=web,type=pvh,kernel=6.12,programs=python3+sqlite3,run=/files/demo \
	    --guest name=build,type=pv,kernel=6.1,run=/files/demo -- /files/demo
	@printf '\nExplore it with: %s\n' '$(DOMPROF) top -i $(BUILD)/demo/domprof.data, or open $(BUILD)/demo/profile.html'

check: all $(UNIT_TESTS)
	tests/run $(UNIT_TESTS)

BENCH_SCRIPTS := tests/bench/beside-perf tests/bench/commands tests/lab/bench_cost.py \
                 tests/lab/bench_guests.py

bench: setup-tests
	@./install-packages tests/bench/packages.txt
	@$(MAKE) -s -j$(shell nproc) lab-files $(BENCHMARKS)
	@set -e; for benchmark in $(BENCH_SCRIPTS) $(BENCHMARKS); do $$benchmark; done

# The lab's QEMU sources follow QEMU's style, and need its headers.
C_FILES = $(shell git ls-files -co --exclude-standard '*.[ch]' ':!tests/lab/qemu')
SHELL_FILES = $(shell git grep -lE --untracked '^(\#!.*(/| )(ba)?sh$$|\# shellcheck shell)')
TIDY_SRCS := $(wildcard agent/*.c agent/*/*.c decode/*/*.c hypervisor/*.c tests/*/*.c \
                        tests/lab/workloads/*.c tests/lab/programs/*.c)

lint: $(addprefix tidy/,$(TIDY_SRCS))
	@clang-format-22 --dry-run -Werror $(C_FILES)
	@shellcheck -x $(SHELL_FILES)

tidy/%: %
	@clang-tidy-22 --quiet $< -- $(PROJECT_FLAGS) -fno-caret-diagnostics -Itests/shim

tidy/hypervisor/%: hypervisor/% $(BUILD)/hypervisor/compile_commands.json
	@clang-tidy-22 --quiet -p $(BUILD)/hypervisor --extra-arg=-fno-caret-diagnostics $<

$(BUILD)/hypervisor/compile_commands.json: $(wildcard hypervisor/*.c)
	@mkdir -p $(@D)
	hypervisor/build-payload --package xen-hypervisor-4.17-amd64 -o $(@D) --compile-commands $@

share := $(DESTDIR)$(prefix)/share/domprof

install: all
	install -D -t $(DESTDIR)$(prefix)/bin $(BUILD)/domprof
	install -D -t $(DESTDIR)$(prefix)/libexec/domprof $(BUILD)/domprof-agent
	$(RM) -r $(share)
	install -D -m 644 -t $(share)/include include/*.h
	install -D -m 644 -t $(share)/hypervisor hypervisor/*.[ch]
	install -D -m 644 -t $(share)/hypervisor/builder hypervisor/builder/*.py
	install -t $(share)/hypervisor hypervisor/build-payload hypervisor/add-to-xen
	ln -sf ../share/domprof/hypervisor/build-payload $(DESTDIR)$(prefix)/bin/domprof-build-payload

uninstall:
	$(RM) -r $(share) $(DESTDIR)$(prefix)/libexec/domprof
	$(RM) $(DESTDIR)$(prefix)/bin/domprof $(DESTDIR)$(prefix)/bin/domprof-build-payload

clean:
	$(RM) -r $(BUILD)

include $(wildcard */*.mk decode/*/*.mk tests/*/*.mk)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
