#!/bin/sh
# No unit is enabled or restarted: that is for the user whose programs it traces.
set -e
if [ "$1" = configure ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
fi
