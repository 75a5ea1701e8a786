/** The far side: the simulator under the providers' names, and one other site. The test steers it over IPC. */
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { Gate, startSimulator } from "../../processor/src/simulator/index.ts";

const { certFile, keyFile, providers, sites, keys, awsKeys } = JSON.parse(process.argv[2] ?? "");
const tls = { cert: readFileSync(certFile), key: readFileSync(keyFile) };
const behaviour = { text: "Hello from afar", usage: { input: 1000, output: 200 } };
const simulator = await startSimulator({ host: providers, port: 443, tls, keys, awsKeys, behaviour });
for (const host of sites) {
  createServer(tls, (request, response) => response.end(`site ${request.headers.host}`))
    .on("upgrade", (_request, socket) => {
      socket.end("HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\nhello socket");
    })
    .listen(443, host);
}

let gate = new Gate("mid-output");
const commands = {
  reset: () => simulator.reset(),
  next: (script) => simulator.next(script),
  requests: () =>
    simulator.requests.map(({ path, headers, bytes, state }) => ({ path, headers, state, text: bytes.toString() })),
  holdNext() {
    gate = new Gate("mid-output");
    simulator.next({ ...behaviour, gate });
  },
  held: () => gate.reached(1),
  release: () => gate.release(),
};
process.on("message", ({ name, argument }) => {
  void Promise.resolve(commands[name](argument)).then((result) => process.send?.({ result }));
});
process.on("disconnect", () => process.exit());
process.send?.({});
