if command -v node >/dev/null; then
  NODE_OPTIONS= node "$verifier/prepare.cjs" 2>>"$step/stderr"
  export NODE_OPTIONS="--require \"$verifier/preload.cjs\" ${NODE_OPTIONS-}" PROOFPLANE_JS_ROLE=runner
  export PATH="$step/node-bin:$tree/node_modules/.bin:$PATH:/node_modules/.bin"
  # A runner that is not installed is an error, never a download.
  export npm_config_yes=false npm_config_offline=true npm_config_update_notifier=false COREPACK_ENABLE_NETWORK=0
  export pnpm_config_verify_deps_before_run=false
  unset NODE_TEST_CONTEXT PROOFPLANE_JS_SELECTED
fi
