UNITS := $(addprefix $(BUILD)/obj/systemd/,collectord.service.in collectord@.service.in)

all: $(UNITS)
$(UNITS): $(BUILD)/obj/%: % systemd/common.in
	@mkdir -p $(@D)
	sed -e '/@COMMON@/{r systemd/common.in' -e 'd}' $< >$@

INSTALLED += $(join lib/systemd/user: lib/systemd/system:,$(UNITS)) \
	$(call into,share/corering,systemd/config.yaml)
