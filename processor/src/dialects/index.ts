export { countReply, errorReply, streamWriter, wholeReply } from "./client.ts";
export { parseRequest } from "./parse.ts";
export { findRoute, type Route } from "./routes.ts";
