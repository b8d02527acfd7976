# SPDX-License-Identifier: GPL-2.0-or-later

MADE_UP_HOST := $(BUILD)/tests/browser/made-up-host

$(MADE_UP_HOST): $(call objects,tests/browser/made-up-host.c) $(BUILD)/libdecode.a
	@mkdir -p $(@D)
	$(LINK) $(call pkg_libs,$(DECODE_PKGS)) -lm

programs: $(MADE_UP_HOST)

.PHONY: test-browser bench-html

test-browser: $(DOMPROF) $(MADE_UP_HOST)
	tests/run tests/browser

bench-html: $(DOMPROF) $(MADE_UP_HOST)
	tests/bench/html-page
