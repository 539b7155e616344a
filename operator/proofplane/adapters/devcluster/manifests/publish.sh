#!/bin/sh
# Replaces the repository $1 with the bundle on stdin, and makes $2 its default branch.
# Nothing of the old repository is kept, so that a commit which no ref reaches is really gone.
set -eu
cd "$GIT_PROJECT_ROOT"
scratch=$(mktemp -d -p .)
trap 'rm -rf "$scratch"' EXIT
cat >"$scratch/bundle"
git init --quiet --bare --template= --initial-branch="$2" "$scratch/new"
git -C "$scratch/new" fetch --quiet --no-auto-gc ../bundle 'refs/*:refs/*'
mkdir -p private
exec 9>.lock
flock 9
[ ! -e "$1" ] || mv "$1" "$scratch/old"
mv "$scratch/new" "$1"
