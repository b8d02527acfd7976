# SPDX-License-Identifier: GPL-2.0-or-later
.PHONY: setup-export-tests

DECODE_PKGS += libprotobuf-c zlib
HOST_PACKAGES += decode/export/packages.txt
PROJECT_FLAGS += -isystem $(BUILD)/generated

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: %.proto
	@mkdir -p $(BUILD)/generated
	protoc-c --c_out=$(BUILD)/generated $<

$(BUILD)/libdecode.a: $(call objects,$(BUILD)/generated/decode/export/pprof.pb-c.c)
$(BUILD)/obj/decode/export/pprof.o $(BUILD)/fuzz/obj/decode/export/pprof.o \
tidy/decode/export/pprof.c: $(BUILD)/generated/decode/export/pprof.pb-c.h

test: setup-export-tests

# One after the other, since apt takes a lock.
setup-export-tests: setup-tests
	@./install-packages tests/oracle/packages.txt
	@tests/oracle/fetch-readers $(BUILD)/readers
