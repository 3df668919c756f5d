CLI_SOURCES += $(wildcard analysis/hosts/*.c)
