"""A real service in a namespace of its own, and EarnedTools for it, made in the lab's namespace by its people."""

import base64
import json
import secrets

from support.kube import BUSYBOX, PYTHON, binding, eventually, resource
from support.lab import LAB, WORKER, acting_as

from proofplane.rules.tool.capability import proof, token_digest

# It answers with the image that it runs, and a variable.
SERVE = """cd "$(mktemp -d)"
if command -v python3; then echo python$WORD >index.html; exec python3 -m http.server ${PORT:-8080}; fi
echo busybox$WORD >index.html; exec httpd -f -p ${PORT:-8080}"""
ENDED = ("Consumed", "Expired", "Revoked")


def deploy(image=BUSYBOX, **fields):
    return {"deploy": {"image": image, **fields}}


def candidate(*operations, name="release", **fields):
    return {"name": name, "operations": list(operations), **fields}


def deployment(name, image=PYTHON, command=SERVE, **env):
    container = {
        "name": "app",
        "image": image,
        "command": ["sh", "-c", command.replace("$", "$$")],
        "env": [{"name": key, "value": value} for key, value in env.items()],
    }
    pod = {"terminationGracePeriodSeconds": 0, "containers": [container]}
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
    }
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


class Site:
    """deployment/web and service/web, granted to the lab. It starts on the Python image."""

    binding = staticmethod(binding)

    def __init__(self, kubectl, *more, web=None, protected=False):
        self.kubectl, self.namespace = kubectl, f"site-{secrets.token_hex(4)}"
        grant = {"proofplane.dev/namespaces": LAB, "proofplane.dev/targets": "deployment/web, service/web, httproute/*"}
        account = {"kind": "ServiceAccount", "name": "proofplane-executor"}
        service = {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8080}]}
        items = [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}},
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account["name"], "annotations": grant}},
            binding("proofplane-executor", account),
            binding("admin", {"kind": "User", "name": "deployer"}),
            web or deployment("web"),
            {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": service},
            *more,
        ]
        self("apply", body={"apiVersion": "v1", "kind": "List", "items": items})
        if protected:
            kubectl("label", "namespace", self.namespace, "proofplane.dev/protected=true")

    def __call__(self, *arguments, **options):
        return self.kubectl("-n", self.namespace, *arguments, **options)

    def get(self, *what):
        return self.kubectl.get(*what or ("deployment", "web"), "-n", self.namespace)

    @property
    def image(self):
        return self.get()["spec"]["template"]["spec"]["containers"][0]["image"]

    def answers(self, word, where="services/web:80"):
        path = f"/api/v1/namespaces/{self.namespace}/{where}/proxy/"
        eventually(lambda: self.kubectl.output("get", "--raw", path).strip() == word, 60)

    def delete(self):
        self.kubectl("delete", "namespace", self.namespace, "--wait=false", "--ignore-not-found")

    def body(self, target=(), **spec):
        target = {
            "namespace": self.namespace,
            "deployment": "web",
            "images": ["localhost/proofplane/*"],
            **dict(target),
        }
        return resource("EarnedTool", {"target": target, "consumers": {"users": [WORKER]}, **spec}, namespace=LAB)

    def tool(self, target=(), **spec):
        return Tool(self, self.body(target, **spec))


class Tool:
    def __init__(self, site, body):
        self.site, self.kubectl, self.body, self.name = site, site.kubectl, body, body["metadata"]["name"]
        self.uid = json.loads(self.kubectl("create", "-o", "json", body=body))["metadata"]["uid"]

    @property
    def status(self):
        return self.kubectl.get("earnedtool", self.name, "-n", LAB)["status"]

    def until(self, condition=lambda _: True, seconds=90, **wanted):
        seen = {}

        def reached():
            seen["status"] = status = self.status
            return wanted.items() <= status.items() and condition(status) and status

        try:
            return eventually(reached, seconds, 0.1)
        except AssertionError:
            raise AssertionError(f"not {wanted}: {seen}") from None

    def judged(self, proposal=None):
        def done(status):
            fresh = "offer" in status and proposal in (None, status["offer"].get("proposal"))
            return fresh and "verdict" in status

        return self.until(done)

    def options(self, *fields):
        found = self.judged()["offer"]["options"]
        return {each["name"]: " ".join(each[field] for field in fields if field in each) for each in found}

    def ended(self):
        status = self.until(lambda status: "receipt" in status)
        return " ".join(status[field] for field in ("phase", "verdict", "reason"))

    def submit(self, kind, user, name=None, wait=True, **spec):
        body = resource(kind, {"user": user, **spec}, name, LAB)
        created = json.loads(self.kubectl("create", "-o", "json", *acting_as(user), body=body))
        return self.answer(created) if wait else created

    def answer(self, body):
        def answered():
            found = self.kubectl.get(body["kind"], body["metadata"]["name"], "-n", LAB)
            return found["status"]["phase"] != "Pending" and found["status"] | {"uid": found["metadata"]["uid"]}

        return eventually(answered, pause=0.05)

    def propose(self, *candidates, user=WORKER):
        answer = self.submit("Proposal", user, tool=self.name, candidates=candidates)
        return self.judged(answer["uid"]) if answer["phase"] == "Recorded" else answer

    def choose(self, name="release", user="alice", digest=None, decision="Approve", **choice):
        subject = {"kind": "EarnedTool", "name": self.name, "uid": self.uid}
        digest = digest or self.judged()["offer"]["digest"]
        return self.submit(
            "Approval", user, subject=subject, digest=digest, decision=decision, choice={"candidate": name, **choice}
        )

    def mint(self, name="release"):
        assert (answer := self.choose(name))["reason"] == "Approved", (answer, self.status)
        self.secret = self.until(phase="Minted", reason="Minted")["capability"]["secret"]
        data = self.site.get("secret", self.secret)["data"]
        self.token, self.binding = (
            base64.b64decode(data["token"]).decode(),
            json.loads(base64.b64decode(data["binding.json"])),
        )
        return self

    def call_spec(self, name, user=WORKER, token=None, **spec):
        shown = proof(token_digest(token or getattr(self, "token", "")), user, name)
        return {"tool": self.name, "mode": self.body["spec"].get("mode", "Execute"), "proof": shown, **spec}

    def call(self, user=WORKER, wait=True, **options):
        name = f"call-{secrets.token_hex(4)}"
        answer = self.submit("ToolCall", user, name, wait, **self.call_spec(name, user, **options))
        return answer["reason"] if wait else answer

    def secret_is_gone(self):
        return not self.site("get", "secret,role,rolebinding", self.secret, "--ignore-not-found")

    def cli(self, *arguments, **options):
        return self.kubectl.cli("tool", *arguments, "-n", LAB, **options)
