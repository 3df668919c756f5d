CLI_PACKAGES += libmicrohttpd

PAGE_FILES := $(wildcard $(addprefix viewer/page/*.,html css js svg))
PAGE_FLAGS := -DPAGE_FILES='$(foreach file,$(notdir $(PAGE_FILES)),FILE_OF($(basename $(file)),$(subst .,,$(suffix $(file)))))'
TIDY_FLAGS += $(PAGE_FLAGS)

$(BUILD)/obj/viewer/assets.o: $(PAGE_FILES)
$(BUILD)/obj/viewer/assets.o: OBJECT_FLAGS += $(PAGE_FLAGS)

# bench_live.py drives the same program as the tests.
bench-programs: $(BUILD)/tests/system/programs/puppet
