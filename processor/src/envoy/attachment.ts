/** What attaches the processor to an Envoy that someone else runs. */
import type { Address } from "../config/values.ts";
import { type Config, template, type Values } from "./template.ts";

export interface ObjectName {
  readonly namespace: string;
  readonly name: string;
}

export interface Attachment {
  /** The name that clients call. Absent: any. */
  readonly host?: string;
}

export interface MeshAttachment extends Attachment {
  readonly gateway: ObjectName;
  /** The chart's headless Service, and the port of `attach.listen`. */
  readonly service: ObjectName;
  readonly port: number;
}

/** The code in the answer to a call that reached the route without passing the filter. */
export const NOT_ATTACHED = "processor_not_attached";

const notAttached = JSON.stringify({
  type: "error",
  error: { type: "api_error", code: NOT_ATTACHED, message: "Sluice's filter is missing from this Envoy's chain." },
});

export function forEnvoy(attachment: Attachment & { processor: Address; listen: Address }): Config[] {
  return documents("envoy", { ...patches(attachment.processor, attachment), ...attachment.listen });
}

export function forIstio(attachment: MeshAttachment & { selector: Readonly<Record<string, string>> }): Config[] {
  const { gateway, service, port, selector } = attachment;
  return documents("istio", {
    ...patches({ host: `${service.name}.${service.namespace}.svc`, port }, attachment),
    gatewayName: gateway.name,
    gatewayNamespace: gateway.namespace,
    selector,
  });
}

export function forEnvoyGateway({ gateway, service, port, host }: MeshAttachment): Config[] {
  return documents("envoy-gateway", {
    routeName: service.name,
    serviceName: service.name,
    namespace: service.namespace,
    gatewayName: gateway.name,
    gatewayNamespace: gateway.namespace,
    hostnames: host === undefined ? undefined : [host],
    port,
    peerAttributes: template("peer-attributes"),
    notAttached,
  });
}

function patches(processor: Address, { host = "*" }: Attachment): Values {
  return {
    filter: template("attach/filter", { peerAttributes: template("peer-attributes") }),
    enable: template("attach/enable"),
    cluster: template("attach/cluster", { ...processor, circuitBreakers: template("circuit-breakers") }),
    domain: host,
    notAttached,
  };
}

function documents(name: string, values: Values): Config[] {
  return [template(`attach/${name}`, values)].flat();
}
