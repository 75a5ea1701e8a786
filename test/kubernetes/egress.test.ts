import { expect, test } from "@jest/globals";
import { systemClock } from "../../processor/src/base/clock.ts";
import { loadSnapshot } from "../../processor/src/config/load.ts";
import { silentLog } from "../../processor/src/telemetry/log.ts";
import { render } from "./chart.ts";

test("each workload's Service, route and policies lead to the port that the config gives it", async () => {
  const release = await render("egress");
  const source = { name: "sluice.yaml", baseDir: "/", text: release.get("ConfigMap").data["sluice.yaml"] };
  const context = { env: {}, clock: systemClock, logFor: () => silentLog, needsSecrets: false };
  expect(loadSnapshot(source, context).settings.egress?.workloads).toEqual({
    search: { port: 8444, mode: "observe" },
    web: { port: 8445, mode: "enforce", app: "shop/web" },
  });

  expect(release.get("Service", "sluice-egress-web").spec.ports).toMatchObject([{ port: 443, targetPort: 8445 }]);
  expect(release.get("VirtualService", "sluice-api.openai.com").spec.tls.slice(1)).toMatchObject([
    {
      match: [{ sourceLabels: { app: "web" } }],
      route: [{ destination: { host: "sluice-egress-web.sluice.svc.cluster.local" } }],
    },
    { route: [{ destination: { host: "api.openai.com" } }] },
  ]);
  expect(release.get("NetworkPolicy", "sluice-egress").spec.ingress[2]).toMatchObject({
    ports: [{ port: 8445 }],
    from: [{ podSelector: { matchLabels: { app: "web" } } }],
  });

  expect(release.get("NetworkPolicy", "sluice-enforce-search")).toBeUndefined();
  const { metadata, spec } = release.get("NetworkPolicy", "sluice-enforce-web");
  expect(metadata.namespace).toBe("default");
  expect(spec.egress.map((rule) => rule.ports?.[0].port)).toEqual([53, 8445, 15012, undefined]);

  const pod = release.get("Deployment").spec.template;
  expect(pod.metadata.annotations["traffic.sidecar.istio.io/excludeInboundPorts"]).toBe("8443,3128,8444,8445");
  expect(pod.spec.volumes).toContainEqual({ name: "egress-ca", secret: { secretName: "egress-ca" } });
}, 900_000);

const byProxy = { namespace: "shop", labels: { app: "batch" }, proxyKey: "env:KEY", mode: "enforce" };

test.each([
  ["no network policy", { networkPolicy: { enabled: false } }, /networkPolicy/],
  ["one port", { egress: { workloads: { web: { port: 8444 } } } }, /search.port and .*web.port are both 8444/],
  [
    "too long a name",
    { egress: { workloads: { ["w".repeat(50)]: { namespace: "a", labels: { a: "b" }, port: 9000 } } } },
    /63 characters/,
  ],
  ["no CA", { egress: { caSecret: "" } }, /caSecret/],
  ["a proxy key that could be dropped", { egress: { workloads: { batch: byProxy } } }, /otherWorkloads/],
])("workloads with %s are refused", async (_, values, message) => {
  await expect(render("egress", values)).rejects.toThrow(message);
});
