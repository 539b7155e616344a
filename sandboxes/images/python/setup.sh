#!/bin/sh
# A sandbox is thrown away, so a set-up command may use pip without a virtual environment.
set -eu
rm /usr/lib/python3*/EXTERNALLY-MANAGED
echo 'sandbox:x:65532:65532:Sandbox:/tmp:/bin/sh' >>/etc/passwd
echo 'sandbox:x:65532:' >>/etc/group
