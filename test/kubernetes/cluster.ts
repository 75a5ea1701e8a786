/** A real kube-apiserver on etcd. It has no nodes and no controllers, so it admits objects and runs nothing. */
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { globSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { createAuthority } from "../support/certificates.ts";
import { freePort } from "../support/ports.ts";
import { startProcess, tempDir, waitFor } from "../support/processes.ts";
import { findProgram } from "../support/servers.ts";
import { documentsIn } from "./chart.ts";

/** A folder with the YAML files in which the projects below publish their CRDs. */
export const CRD_FOLDER = process.env.SLUICE_CRDS;

const CUSTOM_KINDS = {
  Certificate: ["cert-manager.io/v1", "certificates"],
  ServiceMonitor: ["monitoring.coreos.com/v1", "servicemonitors"],
  PrometheusRule: ["monitoring.coreos.com/v1", "prometheusrules"],
  HTTPRoute: ["gateway.networking.k8s.io/v1", "httproutes"],
  BackendTrafficPolicy: ["gateway.envoyproxy.io/v1alpha1", "backendtrafficpolicies"],
  EnvoyExtensionPolicy: ["gateway.envoyproxy.io/v1alpha1", "envoyextensionpolicies"],
  HTTPRouteFilter: ["gateway.envoyproxy.io/v1alpha1", "httproutefilters"],
  VirtualService: ["networking.istio.io/v1", "virtualservices"],
  ServiceEntry: ["networking.istio.io/v1", "serviceentries"],
  DestinationRule: ["networking.istio.io/v1", "destinationrules"],
  EnvoyFilter: ["networking.istio.io/v1alpha3", "envoyfilters"],
};

export async function startCluster() {
  const dir = tempDir();
  const [clientUrl, peerUrl] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const port = await freePort();
  const token = randomUUID();
  const authority = createAuthority();
  const { certFile, keyFile } = authority.issue("127.0.0.1");
  const file = (name: string, content: string | Buffer) => {
    writeFileSync(join(dir, name), content);
    return join(dir, name);
  };
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const signingKey = file("sa.key", privateKey.export({ type: "pkcs1", format: "pem" }));

  const etcd = startProcess(await findProgram("etcd"), [
    `--data-dir=${dir}/etcd`,
    `--listen-client-urls=${clientUrl}`,
    `--advertise-client-urls=${clientUrl}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
  ]);
  const apiserver = startProcess(await findProgram("kube-apiserver"), [
    `--etcd-servers=${clientUrl}`,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    `--secure-port=${port}`,
    "--endpoint-reconciler-type=none",
    `--tls-cert-file=${certFile}`,
    `--tls-private-key-file=${keyFile}`,
    `--token-auth-file=${file("tokens.csv", `${token},admin,admin,system:masters\n`)}`,
    "--authorization-mode=RBAC",
    "--service-account-issuer=https://kubernetes.default.svc",
    `--service-account-key-file=${signingKey}`,
    `--service-account-signing-key-file=${signingKey}`,
    "--service-cluster-ip-range=10.0.0.0/24",
  ]);

  const server = `https://127.0.0.1:${port}`;
  const call = (method: string, path: string, body?: object) =>
    new Promise<{ status?: number; warning?: string; body }>((resolve, reject) => {
      const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
      request(server + path, { method, headers, ca: authority.cert }, (reply) => {
        const { statusCode: status, headers } = reply;
        const read = (body: string) => (headers["content-type"]?.includes("json") ? JSON.parse(body) : body);
        text(reply).then((body) => resolve({ status, warning: headers.warning, body: read(body) }), reject);
      })
        .on("error", reject)
        .end(body && JSON.stringify(body));
    });
  const create = async (path: string, object: object) => {
    const reply = await call("POST", path, object);
    if (reply.status !== 201) throw new Error(reply.body.message);
  };
  await apiserver.until(async () => (await call("GET", "/readyz")).status === 200, 240_000);

  for (const definition of definitions())
    await create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition);
  for (const [version, plural] of Object.values(CUSTOM_KINDS)) {
    await waitFor(async () => (await call("GET", `/apis/${version}/${plural}`)).status === 200);
  }

  const context = { cluster: "test", user: "test" };
  const kubeconfig = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "test", cluster: { server, "certificate-authority": authority.certFile } }],
    users: [{ name: "test", user: { token } }],
    contexts: [{ name: "test", context }],
    "current-context": "test",
  };
  return {
    kubeconfig: file("kubeconfig", JSON.stringify(kubeconfig)),
    call,

    /** At the restricted Pod Security level. */
    createNamespace(name: string) {
      const labels = {
        "pod-security.kubernetes.io/enforce": "restricted",
        "pod-security.kubernetes.io/warn": "restricted",
      };
      return create("/api/v1/namespaces", { metadata: { name, labels } });
    },

    /** What the server has against a custom resource or a pod, with unknown fields refused. Nothing is stored. */
    async objectionTo(object: { apiVersion: string; kind: string; metadata: { namespace: string } }) {
      const { apiVersion, kind, metadata } = object;
      const [base, plural] = kind === "Pod" ? ["/api/v1", "pods"] : [`/apis/${apiVersion}`, CUSTOM_KINDS[kind][1]];
      const path = `${base}/namespaces/${metadata.namespace}/${plural}?dryRun=All&fieldValidation=Strict`;
      const reply = await call("POST", path, object);
      return reply.status === 201 ? reply.warning : reply.body.message;
    },

    async stop() {
      await apiserver.stop("SIGKILL");
      await etcd.stop("SIGKILL");
    },
  };
}

/** The real ones from the folder or, without a folder, stand-ins that take anything. */
function definitions() {
  const files = CRD_FOLDER ? globSync(join(CRD_FOLDER, "**/*.yaml")) : [];
  const real = files.flatMap((path) => documentsIn(readFileSync(path, "utf8")));
  return Object.entries(CUSTOM_KINDS).map(([kind, [apiVersion, plural]]) => {
    const [group, version] = apiVersion.split("/");
    const name = `${plural}.${group}`;
    const found = real.find((it) => it.kind === "CustomResourceDefinition" && it.metadata.name === name);
    if (found) return found;
    if (CRD_FOLDER) throw new Error(`${CRD_FOLDER} has no definition of ${name}`);
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    return {
      metadata: { name, annotations: { "api-approved.kubernetes.io": "unapproved, a stand-in" } },
      spec: {
        group,
        scope: "Namespaced",
        names: { kind, plural },
        versions: [{ name: version, served: true, storage: true, schema }],
      },
    };
  });
}
