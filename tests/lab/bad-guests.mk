# SPDX-License-Identifier: GPL-2.0-or-later
lab-files: $(BUILD)/guest-files/unruly-static

$(BUILD)/lab-files/read-tables: private AGENT_PKGS += xengnttab
