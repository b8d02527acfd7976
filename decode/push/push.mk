# SPDX-License-Identifier: GPL-2.0-or-later
.PHONY: install-push

HOST_PACKAGES += decode/push/packages.txt

all: $(BUILD)/domprof-push

$(call objects,decode/push/parcel.c) tidy/decode/push/parcel.c: \
    $(BUILD)/generated/decode/push/request.pb-c.h

$(BUILD)/domprof-push: $(call objects,$(wildcard decode/push/*.c)) \
                       $(call objects,$(BUILD)/generated/decode/push/request.pb-c.c) \
                       $(BUILD)/libdecode.a
	$(LINK) $(call pkg_libs,$(DECODE_PKGS) libcurl) -lm

install: install-push

install-push: $(BUILD)/domprof-push
	install -D -t $(DESTDIR)$(prefix)/libexec/domprof $<
