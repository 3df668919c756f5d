CLI_PACKAGES += ncursesw
