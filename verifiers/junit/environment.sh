mkdir "$step/junit"
export PROOFPLANE_JUNIT="$step/junit/report.xml"

# Regular files only, and no link is followed: nothing outside the fresh tree is read or removed.
junit_matches() {
  [ -n "$PROOFPLANE_JUNIT_REPORTS" ] || return 0
  pattern=$(printf '%s\n' "${PROOFPLANE_JUNIT_REPORTS#./}" |
    sed 's/[.+(){}|^$\\]/\\&/g; s/\[!/[^/g; s,?,[^/],g; s,\*\*/,(.{1\,}/){0\,1},g; s,\*\*,.{0\,},g; s,\*,[^/]*,g; s,/$,,')
  (cd "$tree" && find . -type f) | grep -E "^\./$pattern(/[^/]*\.xml)?\$"
}

# A report that is there before the command is committed or stale. Other matches, such as pom.xml, stay and are not read.
junit_matches | while IFS= read -r file; do
  if tr -d '\000' <"$tree/$file" | grep -qE '<test(suite|case)'; then rm -f "$tree/$file"; else printf '%s\n' "$file"; fi
done >"$step/not-reports"

gather() {
  # Some tools take {junit} for a folder.
  find "$step/junit" -type f -name '*.xml' | while IFS= read -r file; do
    sh "$PROOFPLANE_ATTACH" junit "${file#"$step/junit/"}" <"$file"
  done
  junit_matches | while IFS= read -r file; do
    grep -qFx -e "$file" "$step/not-reports" || sh "$PROOFPLANE_ATTACH" junit "${file#./}" <"$tree/$file"
  done
}
