import type { Observer } from "../pipeline/gateway.ts";
import type { Log } from "../telemetry/log.ts";

export function observeCalls(log: Log): Observer {
  let turnedAway = 0;
  return {
    called({ id, scopes, model, servedBy, status, failure, attempts, timings }) {
      if (!log.isLevelEnabled("debug")) return;
      const { team, app } = scopes;
      const totalMs = Math.round(timings?.totalMs ?? 0);
      log.debug(
        { requestId: id, team, app, model, servedBy, status, failure, attempts: attempts.length, totalMs },
        "call",
      );
    },
    turnedAway(status) {
      log.debug({ status, total: ++turnedAway }, "request turned away");
    },
  };
}
