# SPDX-License-Identifier: GPL-2.0-or-later

# A live patch is an object file.
$(BUILD)/lab-files/extra-version: tests/lab/workloads/extra-version.S
	@mkdir -p $(@D)
	$(CC) -c -o $@ $<
