# SPDX-License-Identifier: GPL-2.0-or-later
# make test-lab [LAB_OPTIONS='--xen 4.20'] [LAB_TESTS='test_shares test_ibs.Zen3']

export LAB_OPTIONS

.PHONY: test-lab lab-files-trixie

test-lab: lab-files $(if $(findstring 4.20,$(LAB_OPTIONS)),lab-files-trixie)
	tests/run $(or $(addprefix tests/lab/,$(LAB_TESTS)),tests/lab)

# Programs that link Xen's libraries run only on the Xen that they were built for.
lab-files-trixie:
	+tests/lab/in-suite trixie $(MAKE) BUILD=$(BUILD)/trixie lab-files
