# SPDX-License-Identifier: GPL-2.0-or-later
DECODE_PKGS += ncursesw
HOST_PACKAGES += decode/top/packages.txt
