import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { findEnvoy } from "../../processor/src/base/binaries.ts";
import { systemClock as clock } from "../../processor/src/base/clock.ts";
import { renderEnvoy } from "../../processor/src/envoy/render.ts";
import { startEnvoy } from "../../processor/src/envoy/run.ts";
import { silentLog as log } from "../../processor/src/telemetry/log.ts";
import { createAuthority } from "../support/certificates.ts";
import { serverSettings } from "../support/envoy.ts";
import { tempDir } from "../support/processes.ts";

const authority = createAuthority();
const { certFile, keyFile } = authority.issue("localhost");

function planIn(dir: string, settings = {}, rest = {}) {
  const sockets = { workers: [join(dir, "w.sock")], providerSocket: join(dir, "p.sock") };
  return { settings: serverSettings(settings), endpoints: [], ...sockets, ...rest };
}

test("Envoy accepts the files with every option on, and has no complaint", async () => {
  const dir = tempDir();
  const settings = { listen: "[::]:4000", tls: { certFile, keyFile }, proxy: { url: "https://a:b@localhost:1" } };
  const { bootstrapFile } = renderEnvoy(dir, planIn(dir, settings));
  const flags = [
    "--mode",
    "validate",
    "--config-path",
    bootstrapFile,
    "--log-level",
    "warn",
    "--log-path",
    "/dev/stdout",
  ];
  expect(String(execFileSync(await findEnvoy(), flags))).toBe(`configuration '${bootstrapFile}' OK\n`);
});

test("text that looks like syntax stays text", () => {
  const [dir, cluster] = [tempDir(), '$name"\n- {admin: x}'];
  renderEnvoy(dir, planIn(dir, {}, { endpoints: [{ cluster, tls: false, host: "$host", port: 1 }] }));
  const [rendered] = JSON.parse(readFileSync(join(dir, "clusters.json"), "utf8")).resources;
  expect(rendered.name).toBe(cluster);
  expect(JSON.stringify(rendered)).toContain('"address":"$host"');
});

const badCa = { endpoints: [{ cluster: "a", tls: true, host: "localhost", port: 1, caFile: keyFile }] };

test.each([
  { want: /tls.certFile: cannot read .*absent.pem \(ENOENT\)/, tls: { certFile: "absent.pem", keyFile } },
  { want: /tls.certFile: .* is not a PEM file/, tls: { certFile: keyFile, keyFile } },
  { want: /tls.keyFile: .* is not an unencrypted PEM private key/, tls: { certFile, keyFile: certFile } },
  { want: /tls.keyFile: .* is not the key of/, tls: { certFile, keyFile: authority.keyFile } },
  { want: /caFile: .* is not a PEM file/, rest: badCa },
  { want: /socket path .* is longer than 103 bytes/, rest: { workers: [`/${"long".repeat(30)}`] } },
])("writes nothing, and says $want", ({ want, tls, rest }) => {
  const dir = tempDir();
  expect(() => renderEnvoy(dir, planIn(dir, { tls }, rest))).toThrow(want);
  expect(readdirSync(dir)).toEqual([]);
});

test("a binary that cannot be run is named", async () => {
  const dir = tempDir();
  const starting = startEnvoy({ binary: join(dir, "absent"), dir, plan: planIn(dir), clock, log });
  await expect(starting).rejects.toThrow(/Envoy \(.*absent\) ended: .*ENOENT/);
});
