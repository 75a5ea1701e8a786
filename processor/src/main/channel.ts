/** Calls between the supervisor and a worker, over the IPC channel of a forked process. */
import { messageOf, UserError } from "../base/errors.ts";

type Methods<T> = { [Name in keyof T]: (...args: never[]) => unknown };

/** The other side's methods, as this side calls them. */
export type Remote<T extends Methods<T>> = {
  readonly [Name in keyof T]: (...args: Parameters<T[Name]>) => Promise<Awaited<ReturnType<T[Name]>>>;
};

type Message =
  | { readonly id: number; readonly method: string; readonly args: never[] }
  | { readonly id: number; readonly result: unknown }
  | { readonly id: number; readonly error: string; readonly forUser: boolean };

/** A `ChildProcess`, or `process` within one. */
export interface Port {
  send?(message: Message, done: (error: Error | null) => void): unknown;
  on(event: "message", listener: (message: Message) => void): unknown;
  on(event: "disconnect", listener: () => void): unknown;
}

/** Serves `local` to the other side. Calls that are under way when the other process ends are rejected. */
export function connect<Local extends Methods<Local>, Other extends Methods<Other>>(
  port: Port,
  local: Local,
): Remote<Other> {
  const waiting = new Map<number, PromiseWithResolvers<unknown>>();
  let lastId = 0;

  const answer = async (id: number, method: keyof Local, args: never[]): Promise<Message> => {
    try {
      return { id, result: await local[method](...args) };
    } catch (error) {
      return { id, error: messageOf(error), forUser: error instanceof UserError };
    }
  };

  port.on("message", (message) => {
    if ("method" in message) {
      // A reply that cannot be sent has nobody left to read it.
      void answer(message.id, message.method as keyof Local, message.args).then((reply) =>
        port.send?.(reply, () => {}),
      );
    } else if ("error" in message) {
      waiting.get(message.id)?.reject(message.forUser ? new UserError(message.error) : new Error(message.error));
    } else {
      waiting.get(message.id)?.resolve(message.result);
    }
  });
  port.on("disconnect", () => {
    for (const call of waiting.values()) call.reject(new Error("the other process has ended"));
  });

  const call = (method: string, args: never[]): Promise<unknown> => {
    const id = ++lastId;
    const pending = Promise.withResolvers<unknown>();
    waiting.set(id, pending);
    port.send?.({ id, method, args }, (error) => error && pending.reject(error));
    return pending.promise.finally(() => waiting.delete(id));
  };
  return new Proxy({} as Remote<Other>, {
    // With a `then`, awaiting a value that is this proxy would call the other side.
    get: (_, method: string) => (method === "then" ? undefined : (...args: never[]) => call(method, args)),
  });
}
