# SPDX-License-Identifier: GPL-2.0-or-later

DECODE_PKGS += zlib
HOST_PACKAGES += decode/html/packages.txt
