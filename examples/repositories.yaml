# Each example repository is two PyPI source releases, one commit each: `main` is the old one, `fix` the new one.
# `proofplane cluster up` serves it as http://git.proofplane-dev.svc/NAME.git.
pathspec:
  package: pathspec
  old: "0.12.0"
  new: "0.12.1"
  sha256:
    "0.12.0": c57e16065a97b7beb175f13c84d27cb05f7b7315741c2fbd5de541042f4ea6e1
    "0.12.1": a482d51503a1ab33b1c67a6c3813a26953dbdc71c31dacaef9a838c4e29f5712
