# SPDX-License-Identifier: GPL-2.0-or-later
# make test-lab [LAB_OPTIONS='--xen 4.20'] [LAB_TESTS='test_shares test_ibs.Zen3']

export LAB_OPTIONS

.PHONY: test-lab lab-files-trixie

test-lab: lab-files $(if $(findstring 4.20,$(LAB_OPTIONS)),lab-files-trixie)
	tests/run $(or $(addprefix tests/lab/,$(LAB_TESTS)),tests/lab)

# Programs that link libxenctrl run only on the Xen that they were built for. The rest are copied.
# Debian 13's root has no cmocka, so of the tests' support files they get only those for the lab.
lab-files-trixie: lab-files
	+@set -e; mkdir -p $(BUILD)/trixie/lab-files; tied=; \
	for file in $(BUILD)/lab-files/*; do \
	    if readelf -d $$file 2>/dev/null | grep -q 'NEEDED.*\.so\.4\.17'; then \
	        tied="$$tied $(BUILD)/trixie/lab-files/$${file##*/}"; \
	    else \
	        cp -a $$file $(BUILD)/trixie/lab-files; \
	    fi; \
	done; \
	tests/lab/in-suite trixie $(MAKE) BUILD=$(BUILD)/trixie \
	    SUPPORT_SRCS='$(filter hypervisor/% tests/support/lab-%,$(SUPPORT_SRCS))' all $$tied

# The tests that load, stop and abuse the sampler.
SAMPLER_TESTS := test_operations test_life_cycle test_bad_guests test_ibs.BesideTheWatchdog

.PHONY: test-variants

test-variants: setup-tests
	$(MAKE) test-lab LAB_OPTIONS='--xen 4.20'
	$(MAKE) test-lab LAB_OPTIONS='--debug-xen' LAB_TESTS='$(SAMPLER_TESTS)'
	$(MAKE) test-lab LAB_OPTIONS='--xen 4.20 --debug-xen --built-in' LAB_TESTS='$(SAMPLER_TESTS)'
