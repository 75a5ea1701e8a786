import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { sluice } from "../support/gateway.ts";
import { CHART, documentsIn, helm, type Values, valuesFlags } from "./chart.ts";
import { CRD_FOLDER, startCluster } from "./cluster.ts";

let cluster: Awaited<ReturnType<typeof startCluster>>;
beforeAll(async () => {
  cluster = await startCluster();
}, 900_000);
afterAll(() => cluster?.stop());

/** Helm prints the server's warnings, Pod Security's among them, on stderr. */
async function run(namespace: string, ...args: string[]) {
  const { ok, stdout, stderr } = await helm([...args, "-n", namespace], cluster.kubeconfig);
  expect({ ok, stderr }).toEqual({ ok: true, stderr: "" });
  return stdout;
}

async function stored(namespace: string, path: string) {
  const base = path.startsWith("deployments") ? "/apis/apps/v1" : "/api/v1";
  return (await cluster.call("GET", `${base}/namespaces/${namespace}/${path}`)).body;
}

const examples = readdirSync(join(CHART, "examples")).map((file) => file.replace(".yaml", ""));
const layersOf = (name: string): Values[] => {
  if (name === "default") return [];
  return ["clickhouse", "region"].includes(name) ? ["production", name] : [name];
};

test.each(["default", ...examples])(
  "%s installs, upgrades, rolls back and uninstalls with no warning",
  async (name) => {
    const namespace = `try-${name}`;
    await cluster.createNamespace(namespace);
    const chart = [CHART, ...valuesFlags(layersOf(name))];
    const state = async () => ({
      pod: (await stored(namespace, "deployments/sluice")).spec.template,
      config: (await stored(namespace, "configmaps/sluice")).data,
      secrets: (await stored(namespace, "secrets/sluice")).data,
    });

    await run(namespace, "install", "sluice", ...chart);
    const installed = await state();
    for (const hook of documentsIn(await run(namespace, "get", "hooks", "sluice"))) {
      expect(await cluster.objectionTo(hook)).toBeUndefined();
    }

    await run(namespace, "upgrade", "sluice", ...chart, "--set=config.log.level=debug");
    const upgraded = await state();
    expect(upgraded.pod).not.toEqual(installed.pod);
    expect(upgraded.secrets).toEqual(installed.secrets);

    await run(namespace, "rollback", "sluice", "1");
    expect(await state()).toEqual(installed);

    await run(namespace, "uninstall", "sluice");
    expect((await stored(namespace, "deployments")).items).toEqual([]);
    const claims = (await stored(namespace, "persistentvolumeclaims")).items;
    expect(claims.map((claim) => claim.metadata.deletionTimestamp)).toEqual(
      layersOf(name).includes("production") ? [] : [undefined],
    );
  },
  300_000,
);

test("one pod grows into replicas, and back", async () => {
  await cluster.createNamespace("grow");
  await run("grow", "install", "sluice", CHART);
  await run("grow", "upgrade", "sluice", CHART, ...valuesFlags(["production"]));
  expect((await stored("grow", "deployments")).items).toHaveLength(4);
  // Helm remarks on finding the volume that it kept.
  expect(await helm(["rollback", "sluice", "1", "-n", "grow"], cluster.kubeconfig)).toMatchObject({ ok: true });
  expect((await stored("grow", "deployments")).items.map((it) => it.spec.strategy)).toEqual([{ type: "Recreate" }]);
}, 300_000);

test("a pod that is not restricted does draw a warning", async () => {
  await cluster.createNamespace("unconfined");
  const annotations = { "container.apparmor.security.beta.kubernetes.io/envoy": "unconfined" };
  const args = ["install", "sluice", CHART, "-n", "unconfined", ...valuesFlags([{ pod: { annotations } }])];
  expect((await helm(args, cluster.kubeconfig)).stderr).toContain("would violate PodSecurity");
}, 300_000);

(CRD_FOLDER ? describe : describe.skip)("against the real CRDs in SLUICE_CRDS", () => {
  beforeAll(() => cluster.createNamespace("sluice"));

  test.each([
    ["istio", ["VirtualService", "EnvoyFilter"]],
    ["envoy-gateway", ["HTTPRoute", "HTTPRouteFilter", "EnvoyExtensionPolicy"]],
  ])("the attachment for %s is valid", async (kind, kinds) => {
    for (const host of [[], ["--host=llm.example.com"]]) {
      const objects = documentsIn((await sluice(["attach", kind, "--gateway=sluice/public", ...host])).stdout);
      expect(objects.map((object) => object.kind)).toEqual(kinds);
      for (const object of objects) {
        expect(await cluster.objectionTo(object)).toBeUndefined();
        expect(await cluster.objectionTo({ ...object, spec: { ...object.spec, typo: 1 } })).toContain("spec.typo");
      }
    }
  });
});
