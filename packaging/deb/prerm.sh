#!/bin/sh
# Lets collectors close their traces.
set -e
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
    systemctl stop 'collectord@*.service' || true
fi
rm -rf /usr/lib/python3/dist-packages/corering/__pycache__
