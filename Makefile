prefix ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g

DECODE_PKGS := glib-2.0 popt libzstd libxxhash json-c
AGENT_PKGS := xencontrol xencall xenforeignmemory xenstore libbpf
TEST_PKGS := cmocka

pkg_cflags = $(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags $(1)))
pkg_libs = $(shell pkg-config --libs $(1))

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wstrict-prototypes \
            -Wmissing-prototypes -Wwrite-strings $(if $(WERROR),-Werror)
PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -I. -Iinclude $(WARNINGS) \
                 $(call pkg_cflags,$(DECODE_PKGS))
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@ $^

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
DECODE_SRCS := $(filter-out decode/cli/main.c,$(wildcard decode/*/*.c))
AGENT_SRCS := $(filter-out agent/main.c,$(wildcard agent/*.c agent/*/*.c))
SUPPORT_SRCS := $(wildcard tests/support/*.c)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
BENCHMARKS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/*.c))
LIBRARIES := $(BUILD)/libsupport.a $(BUILD)/libagent.a $(BUILD)/libdecode.a

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/domprof $(BUILD)/domprof-agent

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/libdecode.a: $(call objects,$(DECODE_SRCS))
$(BUILD)/libagent.a: $(call objects,$(AGENT_SRCS))
$(BUILD)/libsupport.a: $(call objects,$(SUPPORT_SRCS))
$(LIBRARIES):
	@mkdir -p $(@D)
	$(RM) $@ && $(AR) rcs $@ $^

$(BUILD)/domprof: $(call objects,decode/cli/main.c) $(BUILD)/libdecode.a
	$(LINK) $(call pkg_libs,$(DECODE_PKGS)) -lm

$(BUILD)/domprof-agent: $(call objects,agent/main.c) $(BUILD)/libagent.a $(BUILD)/libdecode.a
	$(LINK) $(call pkg_libs,$(DECODE_PKGS) $(AGENT_PKGS)) -lm

$(UNIT_TESTS) $(BENCHMARKS): $(BUILD)/%: $(BUILD)/obj/%.o $(LIBRARIES)
	@mkdir -p $(@D)
	$(LINK) $(call pkg_libs,$(DECODE_PKGS) $(AGENT_PKGS) $(TEST_PKGS)) -lm

clean:
	$(RM) -r $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
