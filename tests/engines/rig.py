"""moto, a real kube-apiserver and real AWS providers on loopback, with the routes under /rig that the tests drive them by.

It prints its port, and stops everything when its standard input closes.
"""

import contextlib
import io
import json
import logging
import os
import re
import select
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

import boto3
import moto.eks.models
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

TOOLS = os.path.join(os.environ["DIFFWARDEN_TOOLS"], "engines", "bin")
FOLDER = tempfile.mkdtemp(prefix="rig-")
children, requests, faults, endpoints, forwarders, clients = [], [], {}, {}, {}, {}
kube_lock, client_lock, kube_port = threading.Lock(), threading.Lock(), []
provider_lock, loans = threading.Lock(), []
SCENARIOS = [*Path(__file__).parent.rglob("*.rs"), *Path(__file__).resolve().parents[2].glob("examples/**/*.tf")]
AWS_TYPES = sorted({name for file in SCENARIOS for name in re.findall(r"aws_\w+", file.read_text())})


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def start(program, *arguments):
    command = [os.path.join(TOOLS, program), *arguments]
    children.append(subprocess.Popen(command, cwd=FOLDER, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))


def kube_request(port, path, patch=None):
    headers = {"Authorization": "Bearer test-token", "Content-Type": "application/merge-patch+json"}
    body, method = (json.dumps(patch).encode(), "PATCH") if patch else (None, "GET")
    request = urllib.request.Request(f"https://127.0.0.1:{port}{path}", body, headers, method=method)
    try:
        return urllib.request.urlopen(request, context=ssl._create_unverified_context()).read()
    except urllib.error.HTTPError:
        return b"null"


def start_kubernetes():
    port, client, peer = free_port(), f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
    subprocess.run(["openssl", "genrsa", "-out", "key", "2048"], cwd=FOLDER, check=True, capture_output=True)
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [
            {"name": "c", "cluster": {"server": f"https://127.0.0.1:{port}", "insecure-skip-tls-verify": True}}
        ],
        "users": [{"name": "u", "user": {"token": "test-token"}}],
    }
    tokens = "test-token,admin,admin,system:masters\nlimited-token,limited,limited\n"
    for name, text in {"tokens": tokens, "kubeconfig": json.dumps(config)}.items():
        with open(os.path.join(FOLDER, name), "w") as file:
            file.write(text)
    etcd = f"--listen-client-urls={client} --advertise-client-urls={client} --listen-peer-urls={peer} --unsafe-no-fsync"
    start("etcd", *etcd.split())
    server = f"""--etcd-servers={client} --secure-port={port} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --endpoint-reconciler-type=none --cert-dir=certs --token-auth-file=tokens --service-account-issuer=rig
        --authorization-mode=RBAC
        --service-account-key-file=key --service-account-signing-key-file=key --service-cluster-ip-range=10.0.0.0/24"""
    start("kube-apiserver", *server.split())
    for _ in range(600):
        with contextlib.suppress(OSError):
            if kube_request(port, "/readyz") == b"ok":
                break
        time.sleep(0.5)
    # Without it, a delete hangs on its foregroundDeletion finalizer.
    manager = "--kubeconfig=kubeconfig --controllers=garbagecollector --leader-elect=false --secure-port=0"
    start("kube-controller-manager", *manager.split())
    return port


def api_server_port():
    with kube_lock:
        if not kube_port:
            kube_port.append(start_kubernetes())
        return kube_port[0]


def pump(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def forward(listener, port):
    with contextlib.suppress(OSError):
        while True:
            near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
            for ends in ((near, far), (far, near)):
                threading.Thread(target=pump, args=ends, daemon=True).start()


def open_endpoint(cluster):
    """Gives a cluster an address of its own for the one API server, so that a test can take it down alone."""
    forwarders[cluster] = listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=forward, args=(listener, api_server_port()), daemon=True).start()
    endpoints[cluster] = f"https://127.0.0.1:{listener.getsockname()[1]}"
    return endpoints[cluster]


def call_aws(service, operation, parameters):
    with client_lock:
        if service not in clients:
            keys = {"aws_access_key_id": "made-up", "aws_secret_access_key": "made-up"}
            clients[service] = boto3.client(
                service, "us-east-1", endpoint_url=f"http://127.0.0.1:{server.port}", **keys
            )
    return getattr(clients[service], operation)(**parameters)


def start_provider(variables):
    (program,) = Path(TOOLS).parents[1].glob("providers/plugins/*/hashicorp/aws/*/*/terraform-provider-aws*")
    quiet = {"TF_LOG_SDK": "off", "TF_LOG_PROVIDER_AWS": "off", "HOME": FOLDER, "TMPDIR": FOLDER}
    provider = subprocess.Popen([program], env=variables | quiet, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    children.append(provider)
    return provider.stdout.readline().decode().split("|")[3]


def lend_provider(borrower, environment):
    """A real AWS provider with the borrower's AWS variables, which nobody else uses until the borrower has ended."""
    pairs = (pair.split("=", 1) for pair in environment if pair.startswith(("AWS_", "TF_PLUGIN_MAGIC_COOKIE")))
    variables, address = dict(pairs), None
    with provider_lock:
        for loan in loans:
            if loan[0] == variables and select.select([loan[1]], [], [], 0)[0]:
                loans.remove(loan)
                os.close(loan[1])
                address = loan[2]
                break
    process, address = os.pidfd_open(borrower), address or start_provider(variables)
    loans.append((variables, process, address))
    return {"Socket": address, "Types": AWS_TYPES, "Folder": FOLDER}


ROUTES = {
    "lend-provider": lend_provider,
    "aws": call_aws,
    "kube": lambda *request: json.loads(kube_request(api_server_port(), *request)),
    "open-endpoint": open_endpoint,
    "share-endpoint": lambda cluster, other: endpoints.update({other: endpoints[cluster]}),
    "close-endpoint": lambda cluster: forwarders[cluster].shutdown(socket.SHUT_RDWR),
    "address-of-a-read-only-state": lambda: f"http://127.0.0.1:{server.port}/read-only-state",
    "count": lambda pattern: sum(1 for request in requests if re.search(pattern, request)),
    "fail": lambda text, status, code, times: faults.update({text: [(status, code)] * times}),
}

aws = DomainDispatcherApplication(create_backend_app)
make_cluster = moto.eks.models.Cluster.__init__


def make_cluster_on_loopback(self, *arguments, **keywords):
    make_cluster(self, *arguments, **keywords)
    self.endpoint = endpoints.get(self.name, "https://127.0.0.1:1")


moto.eks.models.Cluster.__init__ = make_cluster_on_loopback


@Request.application
def application(request):
    body = request.get_data()
    if request.path.startswith("/rig/"):
        return Response(json.dumps(ROUTES[request.path.removeprefix("/rig/")](*json.loads(body)), default=str))
    if request.path == "/read-only-state":
        return Response(status=404 if request.method == "GET" else 403)
    line = f"{request.method} {request.path} {body.decode(errors='replace')} {request.headers.get('Authorization')}"
    requests.append(line)
    for text, replies in faults.items():
        if text in line and replies:
            status, code = replies.pop()
            return Response("{}", status, {"x-amzn-ErrorType": code})
    # moto lacks DescribeUpdate.
    if "/updates/" in request.path:
        return Response(json.dumps({"update": {"id": "u", "status": "Successful"}}), content_type="application/json")
    return Response.from_app(aws, {**request.environ, "wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))})


logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = make_server("127.0.0.1", 0, application, threaded=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
key = call_aws("kms", "create_key", {})["KeyMetadata"]["KeyId"]
call_aws("kms", "create_alias", {"AliasName": "alias/stacks", "TargetKeyId": key})
print(server.port, flush=True)
sys.stdin.read()
for child in children:
    child.kill()
    child.wait()
shutil.rmtree(FOLDER)
os._exit(0)
