"""How a sandbox gets its tree: whole, or as the difference from a checkout that its image holds."""

from dataclasses import dataclass

from proofplane.adapters.shim import Sandbox
from proofplane.api.plan import Plan
from proofplane.api.proofrun import ProofRunSpec
from proofplane.api.result import Side
from proofplane.assets import ASSETS
from proofplane.controllers.sandboxing import PackTree, send_tree
from proofplane.rules import copied
from proofplane.workloads.step import Limits, Step


def checkout_variables(spec: ProofRunSpec) -> dict[str, str]:
    """By this the verifiers notice code that was loaded from the original."""
    return {"PROOFPLANE_CHECKOUT": spec.checkout.path.rstrip("/")} if spec.checkout else {}


@dataclass(frozen=True)
class Trees:
    spec: ProofRunSpec
    plan: Plan
    pack: PackTree
    memory_mib: int

    async def furnish(self, sandbox: Sandbox, side: Side) -> None:
        source, difference = self.plan.source, self.plan.difference
        if not (self.spec.checkout and source.checkout and difference):
            await send_tree(self.pack, (source.head if side == Side.HEAD else source.base).tree, sandbox, "tree")
            return
        await send_tree(self.pack, difference.recipe, sandbox, "recipe")
        await send_tree(self.pack, difference.head if side == Side.HEAD else difference.base, sandbox, "difference")
        limits = Limits(self.spec.timeout_seconds, self.spec.timeout_seconds, self.memory_mib)
        step = Step((ASSETS / "sandboxes/copy.sh").read_text(), limits, variables=checkout_variables(self.spec))
        output = await sandbox.run("copy", step)
        source.checkout.history = copied.has_history(output, self.spec.checkout.path, source.checkout.commit)
