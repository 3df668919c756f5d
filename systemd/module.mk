install_unit = sed -e 's|@PREFIX@|$(abspath $(PREFIX))|' -e '/@COMMON@/{r systemd/common.in' -e 'd}' \
	systemd/$(2).in | install -D -m 644 /dev/stdin '$(DESTINATION)/lib/systemd/$(1)/$(2)'

.PHONY: install-systemd
install: install-systemd
install-systemd:
	$(call install_unit,user,collectord.service)
	$(call install_unit,system,collectord@.service)
	install -D -m 644 -t '$(DESTINATION)/share/corering' systemd/config.yaml
