#!/bin/sh
# ssh refuses to run as a user that has no passwd entry.
set -eu
echo 'proofplane:x:65532:65532:Proofplane:/tmp:/usr/sbin/nologin' >>/etc/passwd
echo 'proofplane:x:65532:' >>/etc/group
