# SPDX-License-Identifier: GPL-2.0-or-later

DECODE_PKGS += zlib
HOST_PACKAGES += decode/html/packages.txt

# The compiler does not list the files that .incbin reads.
$(BUILD)/obj/decode/html/html.o: $(wildcard decode/html/page/* decode/html/vendor/*.js)
